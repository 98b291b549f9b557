#include "help.h"

#include <stdio.h>
#include <string.h>

static cli_help_form chosen;

void cli_help_set_form(cli_help_form form)
{
    chosen = form;
}

static void print_text(const cli_command *command, const cli_option *const *tables)
{
    static const char *const headings[] = {"Options", NULL, "Opening",
                                           "Resources (also HYPERSLAB_MEMORY and so on)"};
    printf("Usage: hyperslab %s %s\n\n%s\n", command->name, command->usage, command->about);
    for (int i = 0; tables[i]; i++) {
        if (headings[i]) printf("\n%s:\n", headings[i]);
        for (const cli_option *option = tables[i]; option->name; option++) {
            int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
            width += printf("--%s %s", option->name, option->argument ? option->argument : "");
            printf("%*s %s\n", width < 31 ? 31 - width : 0, "", option->help);
        }
    }
}

void cli_help_print_roff(const char *text)
{
    for (; *text; text++) printf(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "%c", *text);
}

static void print_man_options(const cli_option *option)
{
    for (; option->name; option++) {
        fputs(".TP\n\\fB", stdout);
        if (option->letter) printf("\\-%c, ", option->letter);
        fputs("\\-\\-", stdout);
        cli_help_print_roff(option->name);
        fputs("\\fR ", stdout);
        cli_help_print_roff(option->argument ? option->argument : "");
        fputs("\n\\&", stdout);
        cli_help_print_roff(option->help);
        putchar('\n');
    }
}

static void print_man(const cli_command *command, const cli_option *options)
{
    printf(".SS %s\n\\fBhyperslab %s\\fR ", command->name, command->name);
    cli_help_print_roff(command->usage);
    fputs("\n.PP\n", stdout);
    cli_help_print_roff(command->about);
    putchar('\n');
    print_man_options(options);
}

static void print_zsh_option(const cli_option *option)
{
    printf(" \\\n      '*--%s%s[", option->name, option->argument ? "=" : "");
    for (const char *at = option->help; *at; at++)
        printf(*at == '\'' ? "'\\''" : strchr("[]:\\", *at) ? "\\%c" : "%c", *at);
    fputs(option->argument ? "]:value:_files'" : "]'", stdout);
}

static void print_completion(const cli_command *command, const cli_option *const *tables)
{
    printf(chosen == CLI_HELP_BASH ? "    %s) words='" : "    %s) _arguments '*:source:_files'",
           command->name);
    for (; *tables; tables++) {
        for (const cli_option *option = *tables; option->name; option++) {
            if (chosen == CLI_HELP_BASH)
                printf(" --%s", option->name);
            else
                print_zsh_option(option);
        }
    }
    puts(chosen == CLI_HELP_BASH ? "' ;;" : " ;;");
}

void cli_help_print(const cli_command *command, const cli_option *const *tables)
{
    switch (chosen) {
    case CLI_HELP_TEXT: print_text(command, tables); break;
    case CLI_HELP_MAN: print_man(command, tables[0]); break;
    case CLI_HELP_MAN_SHARED:
        for (int i = 1; tables[i]; i++) print_man_options(tables[i]);
        break;
    default: print_completion(command, tables);
    }
}
