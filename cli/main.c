#include "cli.h"

#include <string.h>

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"info", cli_info, "describe the dimensions, variables and attributes"},
    {"read", cli_read, "print a selection, or save it as a .npy file"},
    {"explain", cli_explain, "show what reading a selection would cost"},
    {"index", cli_index, "save an index file that opens at once"},
    {"rechunk", cli_rechunk, "write a Zarr store of other chunks"},
    {"verify", cli_verify, "decode every chunk, and compare with another dataset"},
    {"cache", cli_cache, "measure or clear a cache folder"},
};

#define COMMAND_COUNT (sizeof commands / sizeof *commands)

static void print_usage(FILE *out)
{
    fputs("Usage: hyperslab COMMAND SOURCE... [OPTION...]\n\n"
          "Reads a pile of Zarr stores, NetCDF files or kerchunk references as one dataset.\n"
          "A source is a path, a URL, a glob, a folder of NetCDF files or an index file.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COMMAND_COUNT; i++)
        fprintf(out, "  %-9s%s\n", commands[i].name, commands[i].summary);
    fputs("\n'hyperslab COMMAND --help' lists a command's options, and 'hyperslab --version'\n"
          "prints the version.\n",
          out);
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
        if (strcmp(argv[2], commands[i].name) == 0)
            return commands[i].run(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("hyperslab %s\n", slab_library_version());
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
