/* Reads a program's dynamic section, and looks for its libraries where the loader would. */
#include "needed.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/arith.h"
#include "base/cleanup.h"
#include "symbols.h"

#define ORIGIN "$ORIGIN"
#define DYNAMIC_BYTES_MAX 65536
#define SYSTEM_FOLDERS                                                                             \
	"/usr/lib/x86_64-linux-gnu:/usr/lib/aarch64-linux-gnu:/usr/lib64:/usr/lib:/usr/local/"     \
	"cuda/lib64"

struct elf_program {
	char folder[PATH_MAX];
	Elf *elf;
	Elf_Data *entries;
	size_t strings; /* a section's index */
};

/* Opens nothing but a regular file. Leaves its true path in `found`. */
static int file_open(const char *path, char found[PATH_MAX])
{
	struct stat st;

	if (!realpath(path, found) || stat(found, &st) < 0 || !S_ISREG(st.st_mode))
		return -1;
	return open(found, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
}

/* In the first of the folders, which colons separate, that has it. */
static int file_search(const char *folders, const char *origin, const char *name,
		       char found[PATH_MAX])
{
	int fd = -1;

	for (const char *at = folders; at && *at && fd < 0; at += *at == ':') {
		bool relative = strncmp(at, ORIGIN, strlen(ORIGIN)) == 0;
		char path[PATH_MAX];
		int length;

		at += relative ? strlen(ORIGIN) : 0;
		length = strcspn(at, ":");
		snprintf(path, sizeof(path), "%s%.*s/%s", relative ? origin : "", length, at, name);
		fd = file_open(path, found);
		at += length;
	}
	return fd;
}

/* The text of the next entry with this tag, from *index on. NULL if there is none. */
static const char *program_next(const struct elf_program *program, int64_t tag, int *index)
{
	GElf_Dyn entry;

	while (gelf_getdyn(program->entries, (*index)++, &entry))
		if (entry.d_tag == tag)
			return elf_strptr(program->elf, program->strings, entry.d_un.d_val);
	return NULL;
}

static int program_open_library(const struct elf_program *program, const char *name,
				char found[PATH_MAX])
{
	const char *late = program_next(program, DT_RUNPATH, &(int){ 0 });
	const char *lists[] = { late ? NULL : program_next(program, DT_RPATH, &(int){ 0 }),
				getenv("LD_LIBRARY_PATH"), late, SYSTEM_FOLDERS };
	int fd = -1;

	for (size_t i = 0; i < COUNT_OF(lists) && fd < 0; i++)
		fd = file_search(lists[i], program->folder, name, found);
	return fd;
}

static void program_read(struct elf_program *program)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(program->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC &&
		    header.sh_size <= DYNAMIC_BYTES_MAX) {
			program->entries = elf_getdata(section, NULL);
			program->strings = header.sh_link;
			return;
		}
}

bool name_starts_with(const char *name, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
			return true;
	return false;
}

void needed_find(const char *command, const char *const *prefixes, needed_visit *visit,
		 void *context)
{
	struct elf_program program = { 0 };
	AUTO_FD int fd = strchr(command, '/')
				 ? file_open(command, program.folder)
				 : file_search(getenv("PATH"), "", command, program.folder);
	const char *name;

	program.elf = fd < 0 ? NULL : symbols_open(fd);
	if (!program.elf)
		return;
	*strrchr(program.folder, '/') = '\0';
	program_read(&program);
	for (int i = 0; (name = program_next(&program, DT_NEEDED, &i));) {
		char path[PATH_MAX];
		AUTO_FD int library = name_starts_with(name, prefixes)
					      ? program_open_library(&program, name, path)
					      : -1;

		if (library >= 0)
			visit(context, library, basename(path));
	}
	elf_end(program.elf);
}
