/* The range and step of a coordinate, for `info`. */
#ifndef CLI_RANGES_H
#define CLI_RANGES_H

#include "cli.h"

/* Prints a line for a dimension's coordinate of numbers or dates. One that cannot be read is passed
 * over, so that the rest is still described. */
void cli_print_range(const slab_array *array);

#endif
