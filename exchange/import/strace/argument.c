/* Reads the kinds of argument that many system calls share. */
#include "argument.h"

int argument_descriptor(struct input *input, struct word text, struct call *call, struct error *err)
{
	int64_t fd = CALL_NO_FD;

	if (syntax_starts(text, "AT_FDCWD"))
		text.start += strlen("AT_FDCWD");
	else if (!syntax_number(&text, &fd) || fd > INT32_MAX)
		return -EBADMSG;
	call->fd = (int32_t)max(fd, CALL_NO_FD);
	return syntax_label(input, text, call, err);
}

void argument_flags(struct word text, struct call *call)
{
	static const struct {
		const char *name;
		uint16_t flags, traits;
	} known[] = {
		{ "O_CLOEXEC", 0, CALL_CLOSES_ON_EXEC },
		{ "O_RDONLY", OPEN_READ },
		{ "O_WRONLY", OPEN_WRITE },
		{ "O_RDWR", OPEN_READ | OPEN_WRITE },
		{ "O_CREAT", OPEN_CREATE },
		{ "O_TRUNC", OPEN_TRUNCATE },
		{ "O_APPEND", OPEN_APPEND },
		{ "O_DIRECT", OPEN_DIRECT },
		{ "O_DIRECTORY", 0, CALL_FOLDER },
		{ "O_SYNC", IO_SYNCED },
		{ "O_DSYNC", IO_SYNCED },
		{ "RWF_SYNC", IO_SYNCED },
		{ "RWF_DSYNC", IO_SYNCED },
		{ "SOCK_CLOEXEC", 0, CALL_CLOSES_ON_EXEC },
		{ "FD_CLOEXEC", 0, CALL_CLOSES_ON_EXEC },
		{ "CLOSE_RANGE_CLOEXEC", 0, CALL_CLOSES_ON_EXEC },
	};
	int64_t number;

	if (syntax_starts(text, "{"))
		text = syntax_after(text, "flags=");
	if (call->kind == EVENT_OPEN && syntax_number(&text, &number)) {
		call->flags = call_open_flags(number);
		return;
	}
	for (struct word flag = text; flag.start < text.end; flag.start = flag.end + 1) {
		for (flag.end = flag.start; flag.end < text.end && !strchr("|,}", *flag.end);)
			flag.end++;
		for (size_t i = 0; i < COUNT_OF(known); i++) {
			if (word_is(flag, known[i].name)) {
				call->flags |= known[i].flags;
				call->traits |= known[i].traits;
				break;
			}
		}
	}
}

static void read_status(struct word text, struct call *call)
{
	struct word mode = syntax_after(text, "_mode="), size = syntax_after(mode, "_size=");
	int64_t bytes;

	if (syntax_starts(mode, "S_IFDIR")) {
		call->traits |= CALL_FOLDER;
	} else if (syntax_starts(mode, "S_IFREG") && syntax_number(&size, &bytes) && bytes >= 0) {
		call->traits |= CALL_SIZED;
		call->length = bytes;
	} else if (syntax_starts(mode, "S_IFCHR") || syntax_starts(mode, "S_IFIFO")) {
		call->traits |= CALL_SPECIAL;
	}
}

/* A long list is cut short, and then the result is all that is known. */
static void read_buffers(struct word text, struct call *call)
{
	int64_t bytes;

	while (text = syntax_after(text, "iov_len="), syntax_number(&text, &bytes))
		call->length += min((uint64_t)bytes, (uint64_t)TRACE_MAX_RESULT);
}

static int read_offset(struct word text, struct call *call)
{
	int64_t offset = -1;

	text.start += syntax_starts(text, "[");
	if (!syntax_starts(text, "NULL") && !syntax_number(&text, &offset))
		return -EBADMSG;
	if (offset >= 0) {
		call->offset = offset;
		call->traits &= ~CALL_AT_POSITION;
	}
	return 0;
}

int argument_read(struct input *input, char role, struct word text, struct call *call,
		  struct error *err)
{
	int64_t number;
	int rc;

	switch (role) {
	case 'f':
		return argument_descriptor(input, text, call, err);
	case 'p':
		rc = call->result < 0 ? 0 : syntax_path(input, text, err);
		call->path = max(rc, 0);
		return min(rc, 0);
	case 'n':
		if (!syntax_number(&text, &number))
			return -EBADMSG;
		call->length = call->result < 0 && call->kind != EVENT_READ ? 0 : number;
		return 0;
	case 'o':
		return call->result < 0 ? 0 : read_offset(text, call);
	case 'v':
		read_buffers(text, call);
		return 0;
	case 's':
		read_status(text, call);
		call->flags = call->path || call->result < 0 ? 0 : STAT_OPEN_FILE;
		return 0;
	case 'O':
		argument_flags(text, call);
		return 0;
	default:
		return 0;
	}
}
