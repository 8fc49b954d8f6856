/* The system calls that matter, and what their arguments mean. */
#include "decode.h"

#include <linux/falloc.h>

#include "argument.h"

/* As capture has it: less is not a batch being freed. */
#define UNMAP_LEAST_BYTES 65536

/* Changes the call, once its plain arguments are read. 1 keeps it, 0 drops it. */
typedef int decoder(struct decoding *decoding, const struct syntax *syntax, struct error *err);

/*
 * `arguments` has a role for each. In a copy, > turns to the writing side and < back. A final =
 * says that the result is a count or a number, and not just success.
 */
struct system_call {
	const char *name, *arguments;
	uint8_t kind;
	uint16_t flags, traits;
	decoder *decode;
};

/* With -y the result names the file itself, past any links. */
static int decode_open(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	struct call *call = decoding->calls, opened = { 0 };
	int rc = call->result < 0
			 ? 0
			 : argument_descriptor(decoding->input, syntax->result, &opened, err);

	if (opened.subject == SUBJECT_FILE) {
		call->path = opened.label;
		call->fd = CALL_NO_FD;
		call->subject = SUBJECT_UNKNOWN;
	} else if (call->result >= 0 && (opened.subject || !call->path)) {
		*call = (struct call){ .kind = CALL_MAKE,
				       .flags = SUBJECT_OTHER,
				       .fd = CALL_NO_FD,
				       .result = call->result };
	}
	return rc ?: 1;
}

static int decode_seek(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	struct call *call = decoding->calls;
	struct word distance = syntax->arguments[1];
	int64_t bytes;

	(void)err;
	/* A folder's positions are hashes. */
	if (call->result < 0 || (uint64_t)call->result > TRACE_MAX_BYTES / 2)
		return 0;
	call->offset = call->result;
	call->result = 0;
	if (syntax_starts(syntax->arguments[2], "SEEK_END") && syntax_number(&distance, &bytes) &&
	    bytes <= 0 && bytes > -TRACE_MAX_RESULT) {
		call->traits |= CALL_SIZED;
		call->length = call->offset - bytes;
	}
	return 1;
}

static int decode_fcntl(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	struct call *call = decoding->calls;
	struct word command = syntax->arguments[1];

	(void)err;
	if (syntax_starts(command, "F_DUPFD"))
		call->kind = CALL_DUP;
	else if (word_is(command, "F_SETFL"))
		call->kind = CALL_SET_FLAGS;
	else if (!word_is(command, "F_SETFD") && !word_is(command, "FIOCLEX") &&
		 !word_is(command, "FIONCLEX"))
		return 0;
	if (word_is(command, "F_DUPFD_CLOEXEC") || word_is(command, "FIOCLEX"))
		call->traits |= CALL_CLOSES_ON_EXEC;
	argument_flags(syntax->arguments[2], call);
	return 1;
}

static int decode_map(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	struct word protection = syntax->arguments[2], kind = syntax->arguments[3];
	struct call *call = decoding->calls;

	(void)err;
	if (call->fd == CALL_NO_FD || syntax_has(kind, "MAP_ANON"))
		return 0;
	call->flags = (syntax_has(protection, "PROT_WRITE") ? MAP_FOR_WRITING : 0) |
		      (syntax_has(protection, "PROT_EXEC") ? MAP_FOR_CODE : 0) |
		      (syntax_has(kind, "MAP_SHARED") ? MAP_FOR_SHARING : 0) |
		      (syntax_has(kind, "MAP_POPULATE") ? MAP_FOR_POPULATING : 0);
	return 1;
}

static int decode_unmap(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	(void)syntax, (void)err;
	return decoding->calls->length >= UNMAP_LEAST_BYTES &&
	       decoding->calls->length <= TRACE_MAX_BYTES;
}

static int decode_advice(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	static const char *const names[] = { "NORMAL",	 "RANDOM",   "SEQUENTIAL",
					     "WILLNEED", "DONTNEED", "NOREUSE" };
	struct call *call = decoding->calls;

	(void)err;
	call->length = call->length > TRACE_MAX_BYTES / 2 ? 0 : call->length;
	for (call->flags = 0; call->flags < COUNT_OF(names); call->flags++)
		if (syntax_has(syntax->arguments[3], names[call->flags]))
			return 1;
	return 0;
}

static int decode_allocate(struct decoding *decoding, const struct syntax *syntax,
			   struct error *err)
{
	struct word mode = syntax->arguments[1];

	(void)err;
	decoding->calls->flags = (syntax_has(mode, "KEEP_SIZE") ? FALLOC_FL_KEEP_SIZE : 0) |
				 (syntax_has(mode, "PUNCH_HOLE") ? FALLOC_FL_PUNCH_HOLE : 0) |
				 (syntax_has(mode, "ZERO_RANGE") ? FALLOC_FL_ZERO_RANGE : 0);
	return 1;
}

static int decode_socket(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	(void)err;
	if (syntax_has(syntax->arguments[0], "_INET"))
		decoding->calls->flags = SUBJECT_NETWORK;
	return 1;
}

/* Of a pipe or a pair of sockets. */
static int decode_pair(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	struct call *calls = decoding->calls;
	struct word rest = syntax->arguments[calls->flags == SUBJECT_PIPE ? 0 : 3];

	(void)err;
	if (calls->result < 0 || !syntax_starts(rest, "["))
		return 0;
	rest.start++;
	calls[1] = calls[0];
	calls[1].traits |= CALL_OTHER_END;
	for (decoding->count = 0; decoding->count < 2; decoding->count++) {
		struct word end = syntax_take(&rest);

		if (!syntax_number(&end, &calls[decoding->count].result))
			return -EBADMSG;
	}
	return 1;
}

static int decode_clone(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	struct call *call = decoding->calls;
	struct word all = { syntax->arguments[0].start, syntax->result.start };

	(void)err;
	call->offset = call->result;
	call->traits = (syntax_has(all, "CLONE_FILES") ? CALL_SHARES_DESCRIPTORS : 0) |
		       (syntax_has(all, "CLONE_THREAD") ? CALL_SAME_PROCESS : 0);
	return call->result > 0;
}

static int decode_futex(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	struct word operation = syntax->arguments[1];
	struct call *call = decoding->calls;

	(void)err;
	call->traits = syntax_has(operation, "PRIVATE") ? CALL_SAME_PROCESS : 0;
	if (syntax_starts(operation, "FUTEX_WAIT") || syntax_starts(operation, "FUTEX_LOCK_PI"))
		return call->result != -EAGAIN;
	call->kind = CALL_WAKE;
	return call->result > 0;
}

static int decode_poll(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	struct word first = syntax_after(syntax->arguments[0], "fd=");

	if (word_is(syntax->arguments[1], "0"))
		decoding->calls->flags = WAIT_SLEEP;
	return word_length(first)
		       ? argument_descriptor(decoding->input, first, decoding->calls, err) ?: 1
		       : 1;
}

static int decode_select(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	(void)err;
	if (word_is(syntax->arguments[0], "0"))
		decoding->calls->flags = WAIT_SLEEP;
	return 1;
}

static int decode_getcwd(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	(void)syntax, (void)err;
	decoding->folder = decoding->calls->path;
	return 0;
}

static int decode_submit(struct decoding *decoding, const struct syntax *syntax, struct error *err)
{
	(void)syntax, (void)err;
	decoding->asynchronous = decoding->calls->result > 0;
	return 0;
}

#define HERE CALL_AT_POSITION

/* In the order of strcmp. */
static const struct system_call system_calls[] = {
	{ "_llseek", "f_o", CALL_SEEK },
	{ "accept", "f=", CALL_MAKE, SUBJECT_SOCKET },
	{ "accept4", "f__O=", CALL_MAKE, SUBJECT_SOCKET },
	{ "access", "p", EVENT_STAT },
	{ "chdir", "p", CALL_CHDIR, 0, CALL_FOLDER },
	{ "clock_nanosleep", "", EVENT_WAIT, WAIT_SLEEP },
	{ "clone", "=", CALL_CLONE, .decode = decode_clone },
	{ "clone3", "=", CALL_CLONE, .decode = decode_clone },
	{ "close", "f", EVENT_CLOSE },
	{ "close_range", "onO", CALL_CLOSE_RANGE },
	{ "copy_file_range", "fo>fon", EVENT_READ, IO_SPLICE, HERE },
	{ "creat", "p=", EVENT_OPEN, OPEN_WRITE | OPEN_CREATE | OPEN_TRUNCATE, 0, decode_open },
	{ "dup", "f=", CALL_DUP },
	{ "dup2", "f=", CALL_DUP },
	{ "dup3", "f_O=", CALL_DUP },
	{ "epoll_create", "=", CALL_MAKE, SUBJECT_OTHER },
	{ "epoll_create1", "=", CALL_MAKE, SUBJECT_OTHER },
	{ "epoll_pwait", "=", EVENT_WAIT, WAIT_POLL },
	{ "epoll_pwait2", "=", EVENT_WAIT, WAIT_POLL },
	{ "epoll_wait", "=", EVENT_WAIT, WAIT_POLL },
	{ "eventfd", "=", CALL_MAKE, SUBJECT_OTHER },
	{ "eventfd2", "=", CALL_MAKE, SUBJECT_OTHER },
	{ "execve", "p", EVENT_EXEC },
	{ "execveat", "_p", EVENT_EXEC },
	{ "exit", "", EVENT_EXIT },
	{ "exit_group", "", EVENT_EXIT },
	{ "faccessat", "fp", EVENT_STAT },
	{ "faccessat2", "fp", EVENT_STAT },
	{ "fadvise64", "fon", EVENT_ADVISE, .decode = decode_advice },
	{ "fadvise64_64", "fon", EVENT_ADVISE, .decode = decode_advice },
	{ "fallocate", "f_on", EVENT_ALLOCATE, .decode = decode_allocate },
	{ "fchdir", "f", CALL_CHDIR, 0, CALL_FOLDER },
	{ "fcntl", "f=", CALL_SET_ON_EXEC, .decode = decode_fcntl },
	{ "fcntl64", "f=", CALL_SET_ON_EXEC, .decode = decode_fcntl },
	{ "fdatasync", "f", EVENT_SYNC, SYNC_DATA_ONLY },
	{ "fork", "=", CALL_CLONE, .decode = decode_clone },
	{ "fstat", "fs", EVENT_STAT },
	{ "fstat64", "fs", EVENT_STAT },
	{ "fstatat64", "fps", EVENT_STAT },
	{ "fsync", "f", EVENT_SYNC },
	{ "ftruncate", "fn", EVENT_TRUNCATE },
	{ "ftruncate64", "fn", EVENT_TRUNCATE },
	{ "futex", "o=", EVENT_WAIT, WAIT_FUTEX, 0, decode_futex },
	{ "getcwd", "p", .decode = decode_getcwd },
	{ "getdents", "f=", EVENT_LIST, 0, CALL_FOLDER },
	{ "getdents64", "f=", EVENT_LIST, 0, CALL_FOLDER },
	{ "inotify_init1", "=", CALL_MAKE, SUBJECT_OTHER },
	{ "io_submit", "=", .decode = decode_submit },
	{ "io_uring_enter", "=", .decode = decode_submit },
	{ "ioctl", "f", CALL_SET_ON_EXEC, .decode = decode_fcntl },
	{ "lseek", "f=", CALL_SEEK, .decode = decode_seek },
	{ "lstat", "ps", EVENT_STAT },
	{ "lstat64", "ps", EVENT_STAT },
	{ "memfd_create", "=", CALL_MAKE, SUBJECT_OTHER },
	{ "mmap", "_n__fo", EVENT_MAP, .decode = decode_map },
	{ "mmap2", "_n__fo", EVENT_MAP, .decode = decode_map },
	{ "munmap", "_n", EVENT_UNMAP, .decode = decode_unmap },
	{ "nanosleep", "", EVENT_WAIT, WAIT_SLEEP },
	{ "newfstatat", "fps", EVENT_STAT },
	{ "open", "pO=", EVENT_OPEN, .decode = decode_open },
	{ "openat", "fpO=", EVENT_OPEN, .decode = decode_open },
	{ "openat2", "fpO=", EVENT_OPEN, .decode = decode_open },
	{ "pipe", "", CALL_MAKE, SUBJECT_PIPE, 0, decode_pair },
	{ "pipe2", "_O", CALL_MAKE, SUBJECT_PIPE, 0, decode_pair },
	{ "poll", "=", EVENT_WAIT, WAIT_POLL, 0, decode_poll },
	{ "ppoll", "=", EVENT_WAIT, WAIT_POLL, 0, decode_poll },
	{ "pread", "f_no=", EVENT_READ, IO_POSITIONED },
	{ "pread64", "f_no=", EVENT_READ, IO_POSITIONED },
	{ "preadv", "fv_o=", EVENT_READ, IO_VECTORED },
	{ "preadv2", "fv_oO=", EVENT_READ, IO_VECTORED, HERE },
	{ "pselect6", "=", EVENT_WAIT, WAIT_POLL, 0, decode_select },
	{ "pwrite", "f_no=", EVENT_WRITE, IO_POSITIONED },
	{ "pwrite64", "f_no=", EVENT_WRITE, IO_POSITIONED },
	{ "pwritev", "fv_o=", EVENT_WRITE, IO_VECTORED },
	{ "pwritev2", "fv_oO=", EVENT_WRITE, IO_VECTORED, HERE },
	{ "read", "f_n=", EVENT_READ, IO_PLAIN, HERE },
	{ "readahead", "fon", EVENT_ADVISE, ADVICE_WILL_NEED },
	{ "readv", "fv=", EVENT_READ, IO_VECTORED, HERE },
	{ "recvfrom", "f_n=", EVENT_RECEIVE },
	{ "recvmsg", "fv=", EVENT_RECEIVE },
	{ "rename", "p", EVENT_RENAME },
	{ "renameat", "fp", EVENT_RENAME },
	{ "renameat2", "fp", EVENT_RENAME },
	{ "select", "=", EVENT_WAIT, WAIT_POLL, 0, decode_select },
	{ "sendfile", ">f<fon", EVENT_READ, IO_SPLICE, HERE },
	{ "sendfile64", ">f<fon", EVENT_READ, IO_SPLICE, HERE },
	{ "sendmsg", "fv=", EVENT_SEND },
	{ "sendto", "f_n=", EVENT_SEND },
	{ "signalfd4", "=", CALL_MAKE, SUBJECT_OTHER },
	{ "socket", "_O=", CALL_MAKE, SUBJECT_SOCKET, 0, decode_socket },
	{ "socketpair", "_O", CALL_MAKE, SUBJECT_SOCKET, 0, decode_pair },
	{ "splice", "fo>fon", EVENT_READ, IO_SPLICE, HERE },
	{ "stat", "ps", EVENT_STAT },
	{ "stat64", "ps", EVENT_STAT },
	{ "statx", "fp__s", EVENT_STAT },
	{ "sync_file_range", "fon", EVENT_SYNC, SYNC_RANGE },
	{ "syncfs", "f", EVENT_SYNC, SYNC_FILE_SYSTEM },
	{ "timerfd_create", "=", CALL_MAKE, SUBJECT_OTHER },
	{ "truncate", "pn", EVENT_TRUNCATE },
	{ "unlink", "p", EVENT_UNLINK },
	{ "unlinkat", "fp", EVENT_UNLINK },
	{ "vfork", "=", CALL_CLONE, .decode = decode_clone },
	{ "wait4", "", EVENT_WAIT, WAIT_CHILD },
	{ "waitid", "", EVENT_WAIT, WAIT_CHILD },
	{ "write", "f_n=", EVENT_WRITE, IO_PLAIN, HERE },
	{ "writev", "fv=", EVENT_WRITE, IO_VECTORED, HERE },
};

static int compare_name(const void *key, const void *member)
{
	const struct word *name = key;
	const char *known = ((const struct system_call *)member)->name;

	for (const char *at = name->start; at < name->end; at++, known++)
		if (*at != *known)
			return *at - *known;
	return -*known;
}

const struct system_call *decode_find(struct word name)
{
	return bsearch(&name, system_calls, COUNT_OF(system_calls), sizeof(*system_calls),
		       compare_name);
}

int decode_call(struct decoding *decoding, const struct system_call *known,
		const struct syntax *syntax, struct error *err)
{
	const struct word *argument = syntax->arguments;
	struct call *calls = decoding->calls, *call = calls;
	struct word result = syntax->result;
	int rc = 0;

	*call = (struct call){ .fd = CALL_NO_FD,
			       .kind = known->kind,
			       .flags = known->flags,
			       .traits = known->traits };
	decoding->count = 0;
	if (!syntax_result(&result, &call->result) && known->kind != EVENT_EXIT)
		return syntax_starts(result, "?") ? 0 : -EBADMSG;
	decoding->count = known->kind == EVENT_READ && known->flags == IO_SPLICE ? 2 : 1;
	if (decoding->count == 1 && !strchr(known->arguments, '='))
		call->result = min(call->result, 0);
	if (decoding->count == 2) {
		calls[1] = calls[0];
		calls[1].kind = EVENT_WRITE;
	}
	for (const char *role = known->arguments; *role && *role != '=' && !rc; role++) {
		if (*role == '>' || *role == '<')
			call = &calls[*role == '>'];
		else
			rc = argument_read(decoding->input, *role, *argument++, call, err);
	}
	if (known->flags == IO_SPLICE && decoding->count == 2)
		calls[0].length = calls[1].length = max(calls->result, 0);
	if (!rc && known->decode)
		rc = known->decode(decoding, syntax, err);
	else if (!rc)
		rc = 1;
	if (rc <= 0 || (calls->result < 0 && calls->kind > EVENT_WAIT))
		decoding->count = 0;
	return min(rc, 0);
}
