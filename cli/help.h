/* A command's options, for people, for man and for shells. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "cli.h"

typedef enum cli_help_form {
    CLI_HELP_TEXT,
    CLI_HELP_MAN,
    CLI_HELP_MAN_SHARED,
    CLI_HELP_BASH,
    CLI_HELP_ZSH
} cli_help_form;

/* What --help prints from now on. */
void cli_help_set_form(cli_help_form form);
/* `tables` are the command's own, the general ones, and unless NULL those of opening and resources.
 */
void cli_help_print(const cli_command *command, const cli_option *const *tables);
/* Text that roff takes as it is. */
void cli_help_print_roff(const char *text);

#endif
