#include "help.h"

#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"survey", cli_survey, "sort a folder into datasets, with their gaps and overlaps"},
    {"info", cli_info, "describe the dimensions, variables and attributes"},
    {"read", cli_read, "print a selection, or save it as a .npy file"},
    {"plot", cli_plot, "draw a map or a line"},
    {"extract", cli_extract, "write a selection as NetCDF or CSV"},
    {"reduce", cli_reduce, "compute means, climatologies and percentiles"},
    {"explain", cli_explain, "show what reading a selection would cost"},
    {"index", cli_index, "save an index file that opens at once, or kerchunk references"},
    {"rechunk", cli_rechunk, "write a Zarr store of other chunks, or append to one"},
    {"verify", cli_verify, "decode every chunk, and compare with another dataset"},
    {"cache", cli_cache, "measure or clear a cache folder"},
};

#define COMMAND_COUNT (sizeof commands / sizeof *commands)

static void print_usage(FILE *out)
{
    fputs("Usage: hyperslab COMMAND SOURCE... [OPTION...]\n\n"
          "Reads a pile of NetCDF, GRIB, Zarr, Icechunk or kerchunk sources as one dataset.\n"
          "A source is a path, a URL, a glob, a folder of files or an index file.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
    fputs("\n'hyperslab COMMAND --help' lists a command's options, and 'hyperslab --version'\n"
          "prints the version. 'hyperslab man' prints a manual page, and\n"
          "'hyperslab completion bash' or 'zsh' a script that completes commands.\n",
          out);
}

static int print_help(size_t command, cli_help_form form)
{
    cli_help_set_form(form);
    return commands[command].run(
        2, (char *[]){(char *)commands[command].name, (char[]){"--help"}, NULL});
}

static void print_man(void)
{
    printf(".TH HYPERSLAB 1 \"\" \"hyperslab %s\"\n.SH NAME\n"
           "hyperslab \\- read a pile of weather and climate files as one dataset\n.SH SYNOPSIS\n"
           "\\fBhyperslab\\fR COMMAND SOURCE... [OPTION...]\n.SH DESCRIPTION\n"
           "A source is a path, a URL, a glob, a folder of files or an index file.\n.SH COMMANDS\n",
           slab_library_version());
    for (size_t i = 0; i < COMMAND_COUNT; i++) print_help(i, CLI_HELP_MAN);
    puts(".SH OPTIONS OF ALL COMMANDS THAT OPEN SOURCES");
    print_help(0, CLI_HELP_MAN_SHARED);
    puts(".SH EXIT STATUS\n0 on success, 2 on wrong usage, and 1 on any other failure.");
}

static void print_completion(bool bash)
{
    fputs(bash ? "_hyperslab() {\n  local words word=${COMP_WORDS[COMP_CWORD]}\n  if ((COMP_CWORD "
                 "== 1)); then\n    words='"
               : "#compdef hyperslab\n_hyperslab() {\n  if ((CURRENT == 2)); then\n    compadd",
          stdout);
    for (size_t i = 0; i < COMMAND_COUNT; i++) printf(" %s", commands[i].name);
    puts(bash ? "'\n  elif [[ $word == -* ]]; then case ${COMP_WORDS[1]} in"
              : "\n  else shift words; ((CURRENT--)); case $words[1] in");
    for (size_t i = 0; i < COMMAND_COUNT; i++) print_help(i, bash ? CLI_HELP_BASH : CLI_HELP_ZSH);
    puts(bash ? "  esac; fi\n  mapfile -t COMPREPLY < <(compgen -W \"$words\" -- "
                "\"$word\")\n}\ncomplete -o default -F _hyperslab hyperslab"
              : "  esac; fi\n}\ncompdef _hyperslab hyperslab");
}
int main(int argc, char **argv)
{
    if (argc < 2) {
        print_usage(stderr);
        return 2;
    }
    for (size_t i = 0; i < COMMAND_COUNT; i++) {
        if (strcmp(argv[1], commands[i].name) == 0) return commands[i].run(argc - 1, argv + 1);
    }
    for (size_t i = 0; argc > 2 && strcmp(argv[1], "help") == 0 && i < COMMAND_COUNT; i++) {
        if (strcmp(argv[2], commands[i].name) == 0) return print_help(i, CLI_HELP_TEXT);
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("hyperslab %s\n", slab_library_version());
    } else if (strcmp(argv[1], "man") == 0) {
        print_man();
    } else if (strcmp(argv[1], "completion") == 0) {
        if (argc != 3 || (strcmp(argv[2], "bash") != 0 && strcmp(argv[2], "zsh") != 0)) {
            fputs("Usage: hyperslab completion bash|zsh\n", stderr);
            return 2;
        }
        print_completion(argv[2][0] == 'b');
    } else if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help")) {
        print_usage(stdout);
    } else {
        fprintf(stderr, "hyperslab: '%.*s' is not a command%s\nTry 'hyperslab --help'.\n",
                (int)strcspn(argv[1], "=?"), argv[1],
                argv[1][0] == '-' ? "; options go after the command" : "");
        return 2;
    }
    return fflush(stdout) != 0;
}
