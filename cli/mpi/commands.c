/* The commands of traintrace-mpi. This needs no MPI, so the manual is made from it too. */
#include "commands.h"

extern const struct command command_clean;
extern const struct command command_prepare;
extern const struct command command_qualify;
extern const struct command command_replay;
extern const struct command command_sweep;

static const struct command *const commands[] = {
	&command_replay, &command_sweep, &command_qualify, &command_prepare, &command_clean, NULL,
};

const struct program mpi_program = {
	"traintrace-mpi",
	"Usage: mpirun [...] traintrace-mpi COMMAND [" TIMEOUT_OPTION " TIME] [OPTION...]\n"
	"Runs a command of traintrace on many hosts, and gives one result. A host that is\n"
	"silent for TIME, by default 20s, ends the run.",
	commands,
};
