/* Runs a command while the system call tracepoints have programs that do nothing: the least cost.
 */
#include <bpf/bpf.h>
#include <err.h>
#include <unistd.h>

static void attach_empty(const char *tracepoint)
{
	static const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0 },
						{ BPF_JMP | BPF_EXIT } };
	int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "empty", "MIT", code, 2, NULL);
	int link = program < 0 ? program : bpf_raw_tracepoint_open(tracepoint, program);

	if (link < 0 || dup(link) < 0) /* the copy outlives exec */
		err(1, "%s", tracepoint);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: empty_probes COMMAND...");
	attach_empty("sys_enter");
	attach_empty("sys_exit");
	execvp(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
