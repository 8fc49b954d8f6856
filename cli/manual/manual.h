/* The manual pages and bash's completion, which the build makes from the commands' own tables. */
#pragma once

#include <argp.h>
#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "../program/command.h"

#define MANUAL_MAX_OPTIONS 128

/* What a command accepts. */
struct usage {
	const struct command *command;
	const struct argp *argp;
	const struct argp_option *options[MANUAL_MAX_OPTIONS]; /* its children's too, by name */
	size_t option_count;
};

/* Its letter, or 0. */
static inline int option_letter(const struct argp_option *option)
{
	return option->key > 0 && option->key <= CHAR_MAX && isgraph(option->key) ? option->key : 0;
}

void man_write_program(FILE *out, const struct program *program);
void man_write_mpi(FILE *out, const struct program *program);
void man_write_command(FILE *out, const struct usage *usage);

/* An arm of a `case` each, for the template completion.bash. */
void completion_write_program(FILE *out, const struct program *program);
void completion_write_command(FILE *out, const struct usage *usage);

/* Writes each value of an option that has a list, after a space. NULL stands for the operands. */
void values_write(FILE *out, const char *command, const char *option);
