/* Writes the tables of bash's completion. */
#include "../mpi/commands.h"
#include "manual.h"

void completion_write_program(FILE *out, const struct program *program)
{
	fprintf(out, "\t%s) words='", program->name);
	for (const struct command *const *each = program->commands; *each; each++)
		fprintf(out, "%s ", (*each)->name);
	fprintf(out, "help' options='%s' ;;\n", program == &mpi_program ? TIMEOUT_OPTION : "");
}

void completion_write_command(FILE *out, const struct usage *usage)
{
	const char *name = usage->command->name;

	fprintf(out, "\t%s) takes=%s words='", name, usage->argp->args_doc ? "FILE" : "");
	values_write(out, name, NULL);
	fputs("' options='", out);
	for (size_t i = 0; i < usage->option_count; i++)
		fprintf(out, " --%s", usage->options[i]->name);
	fputs("' ;;\n", out);

	for (size_t i = 0; i < usage->option_count; i++) {
		const struct argp_option *option = usage->options[i];

		if (!option->arg)
			continue;
		fprintf(out, "\t%s--%s", name, option->name);
		if (option_letter(option))
			fprintf(out, " | %s-%c", name, option_letter(option));
		fprintf(out, ") takes='%s' words='", option->arg);
		values_write(out, name, option->name);
		fputs("' ;;\n", out);
	}
}
