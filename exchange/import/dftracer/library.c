/* Turns DFTracer's POSIX and STDIO records into calls. */
#include "library.h"

#define UNNAMED "unnamed/"

struct library_function {
	const char *name;
	uint8_t kind;
	bool by_path;
	uint16_t flags, traits;
};

/* Without the underscores before a name, or a 64 after it. */
static const struct library_function functions[] = {
	{ "read", EVENT_READ, .traits = CALL_AT_POSITION },
	{ "pread", EVENT_READ, .flags = IO_POSITIONED },
	{ "lseek", CALL_SEEK },
	{ "open", EVENT_OPEN, true },
	{ "close", EVENT_CLOSE },
	{ "write", EVENT_WRITE, .traits = CALL_AT_POSITION },
	{ "pwrite", EVENT_WRITE, .flags = IO_POSITIONED },
	{ "fxstat", EVENT_STAT, .flags = STAT_OPEN_FILE },
	{ "fstat", EVENT_STAT, .flags = STAT_OPEN_FILE },
	{ "xstat", EVENT_STAT, true },
	{ "lxstat", EVENT_STAT, true },
	{ "stat", EVENT_STAT, true },
	{ "lstat", EVENT_STAT, true },
	{ "access", EVENT_STAT, true },
	{ "readv", EVENT_READ, false, IO_VECTORED, CALL_AT_POSITION },
	{ "writev", EVENT_WRITE, false, IO_VECTORED, CALL_AT_POSITION },
	{ "preadv", EVENT_READ, .flags = IO_VECTORED },
	{ "pwritev", EVENT_WRITE, .flags = IO_VECTORED },
	{ "openat", EVENT_OPEN, true },
	{ "creat", EVENT_OPEN, true, OPEN_WRITE | OPEN_CREATE | OPEN_TRUNCATE },
	{ "opendir", EVENT_LIST, true, .traits = CALL_FOLDER },
	{ "fsync", EVENT_SYNC },
	{ "fdatasync", EVENT_SYNC, .flags = SYNC_DATA_ONLY },
	{ "mmap", EVENT_MAP },
	{ "ftruncate", EVENT_TRUNCATE },
	{ "truncate", EVENT_TRUNCATE, true },
	{ "unlink", EVENT_UNLINK, true },
	{ "remove", EVENT_UNLINK, true },
	{ "rename", EVENT_RENAME, true },
	{ "fopen", EVENT_OPEN, true, .traits = CALL_NO_NUMBER },
	{ "fclose", EVENT_CLOSE },
	{ "fread", EVENT_READ, .traits = CALL_AT_POSITION },
	{ "fwrite", EVENT_WRITE, .traits = CALL_AT_POSITION },
	{ "fseek", CALL_SEEK },
	{ "fseeko", CALL_SEEK },
	{ "rewind", CALL_SEEK },
};

static const struct library_function *function_find(struct word name)
{
	while (word_length(name) && *name.start == '_')
		name.start++;
	if (word_length(name) > 2 && !memcmp(name.end - 2, "64", 2))
		name.end -= 2;
	for (size_t i = 0; i < COUNT_OF(functions); i++)
		if (word_is(name, functions[i].name))
			return &functions[i];
	return NULL;
}

bool library_is_io(const struct dftracer_record *record)
{
	static const char *const parts[] = { "read", "write", "sendfile", "splice",   "copy_file",
					     "getc", "gets",  "getline",  "getdelim", "scanf",
					     "putc", "puts",  "printf",	  "listio" };
	static const char *const others[] = { "readlink", "readdir", "readahead", "thread" };
	struct word name = record->name;

	/* Other categories are spans of the job's own, around the calls that they make. */
	if (!record_is_call(record))
		return (record->args.ret.start || record->args.fhash.start) && function_find(name);
	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (memmem(name.start, word_length(name), others[i], strlen(others[i])))
			return false;
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		if (memmem(name.start, word_length(name), parts[i], strlen(parts[i])))
			return true;
	return false;
}

/* A tool that rewrote the log may have given its numbers a fraction. */
static uint64_t hash_key(struct word hash)
{
	if (word_length(hash) > 2 && !memcmp(hash.end - 2, ".0", 2))
		hash.end -= 2;
	return calls_hash(hash);
}

static int library_name(struct input *input, struct word value, struct error *err)
{
	char buffer[TRACE_MAX_PATH + 4];

	return calls_name(input, record_text(value, buffer, sizeof(buffer)), err);
}

int library_define_file(struct input *input, const struct dftracer_record *record,
			struct error *err)
{
	struct call_log *calls = input->import->calls;
	uint64_t *known, *alias;
	int name;

	if (!word_length(record->args.name) || !word_length(record->args.value))
		return input_refuse(input, err, "an FH record needs a name and a value");
	name = library_name(input, record->args.name, err);
	if (name < 0)
		return name;
	known = map_put(&calls->hashes, hash_key(record->args.value));
	if (!known)
		return fail_memory(err);
	if (calls->hashes.count > IMPORT_MAX_FILES)
		return input_over_limit(input, "the count of files", IMPORT_MAX_FILES, "", err);
	if (*known && !strncmp(calls_get_name(calls, *known), UNNAMED, strlen(UNNAMED))) {
		if (!(alias = map_put(&calls->aliases, *known)))
			return fail_memory(err);
		*alias = name;
	}
	*known = name;
	return 0;
}

/* A hash may be defined later, or in a log of the parent process. */
static int library_hashed_name(struct input *input, struct word hash, struct error *err)
{
	struct call_log *calls = input->import->calls;
	uint64_t *known = map_put(&calls->hashes, hash_key(hash));
	char text[80];
	int name;

	if (!known)
		return fail_memory(err);
	if (*known)
		return (int)*known;
	snprintf(text, sizeof(text), UNNAMED "%.*s", WORD_SHOWN(hash));
	name = calls_name(input, word_of(text), err);
	*known = max(name, 0);
	calls->unnamed++;
	return name;
}

/* The name of the record's file, or 0. For openat, that of its folder is given too. */
static int library_file(struct input *input, const struct dftracer_record *record,
			struct error *err)
{
	if (word_length(record->args.pathname_hash))
		return library_hashed_name(input, record->args.pathname_hash, err);
	if (word_length(record->args.pathname))
		return library_name(input, record->args.pathname, err);
	if (word_length(record->args.fhash))
		return library_hashed_name(input, record->args.fhash, err);
	return word_length(record->args.fname) ? library_name(input, record->args.fname, err) : 0;
}

static uint16_t stream_flags(struct word mode)
{
	uint16_t both = memchr(mode.start, '+', word_length(mode)) ? OPEN_READ | OPEN_WRITE : 0;

	if (*mode.start == 'r')
		return both | OPEN_READ;
	return both | OPEN_WRITE | OPEN_CREATE | (*mode.start == 'a' ? OPEN_APPEND : OPEN_TRUNCATE);
}

/* The numbers among a record's arguments. One that is absent keeps its value. */
struct numbers {
	int64_t fd, ret, count, size, offset, length, whence, flags;
};

static bool number_read(struct word value, int64_t *number)
{
	return !value.start || record_integer(value, number);
}

static bool numbers_read(struct numbers *numbers, const struct dftracer_record *record)
{
	return number_read(record->args.fd, &numbers->fd) &&
	       number_read(record->args.ret, &numbers->ret) &&
	       number_read(record->args.count, &numbers->count) &&
	       number_read(record->args.size, &numbers->size) &&
	       number_read(record->args.offset, &numbers->offset) &&
	       number_read(record->args.length, &numbers->length) &&
	       number_read(record->args.whence, &numbers->whence) &&
	       number_read(record->args.flags, &numbers->flags);
}

static int64_t bytes_of(int64_t count, int64_t size)
{
	return __builtin_mul_overflow(count, size, &count) ? INT64_MAX : count;
}

static bool call_set_move(struct call *call, const struct dftracer_record *record,
			  const struct numbers *numbers)
{
	int64_t moved = record->args.ret.start ? numbers->ret : numbers->count;

	if (!record->args.offset.start)
		call->traits |= CALL_AT_POSITION;
	call->offset = moved < 0 || (call->traits & CALL_AT_POSITION) ? 0 : numbers->offset;
	call->length = bytes_of(numbers->count, numbers->size);
	call->result = moved < 0 ? -EIO : bytes_of(moved, numbers->size);
	return (record->args.ret.start || record->args.count.start) && numbers->count >= 0 &&
	       numbers->size >= 0 && (int64_t)call->offset >= 0;
}

/* lseek gives the new position, and with it the size of a file that it found the end of. */
static void call_set_seek(struct call *call, const struct dftracer_record *record,
			  const struct numbers *numbers, bool gives_position)
{
	if (!gives_position || !record->args.ret.start) {
		call->offset = numbers->offset;
		call->traits = numbers->whence == SEEK_CUR   ? CALL_AT_POSITION
			       : numbers->whence == SEEK_END ? CALL_AT_END
							     : 0;
		return;
	}
	call->offset = max(numbers->ret, 0);
	if (numbers->whence == SEEK_END && numbers->offset <= 0) {
		call->traits = CALL_SIZED;
		call->length = call->offset - numbers->offset;
	}
}

static void call_set_open(struct call *call, const struct dftracer_record *record,
			  const struct numbers *numbers)
{
	if (call->traits & CALL_NO_NUMBER)
		call->flags = word_length(record->args.mode) ? stream_flags(record->args.mode)
							     : OPEN_READ;
	else if (!record->args.ret.start)
		call->traits |= CALL_NO_NUMBER;
	else
		call->result = numbers->ret < 0 ? -ENOENT : numbers->ret;
	call->flags = call->flags ?: call_open_flags(numbers->flags);
}

int library_call(struct input *input, const struct dftracer_record *record, struct call *call,
		 struct error *err)
{
	const struct library_function *function = function_find(record->name);
	struct numbers numbers = { .fd = -1, .size = 1 };
	int name = function ? library_file(input, record, err) : 0;
	bool sound = function && numbers_read(&numbers, record);

	if (!function || name < 0)
		return name;
	call->kind = function->kind;
	call->flags = function->flags;
	call->traits = function->traits;
	call->result = numbers.ret < 0 ? -EIO : 0;
	if (call->kind == EVENT_READ || call->kind == EVENT_WRITE) {
		if (sound && !name && numbers.fd < 0)
			return input_refuse(input, err,
					    "the record names no file; trace the job again with "
					    "DFTRACER_INC_METADATA=1");
		sound &= call_set_move(call, record, &numbers);
	}
	if (!sound)
		return input_refuse(input, err,
				    "%s needs its counts, offset and result as whole numbers",
				    function->name);
	if (call->kind == CALL_SEEK)
		call_set_seek(call, record, &numbers, *function->name == 'l');
	if (call->kind == EVENT_OPEN)
		call_set_open(call, record, &numbers);
	if (call->kind == EVENT_MAP || call->kind == EVENT_TRUNCATE) {
		call->offset = numbers.offset;
		call->length = numbers.length;
	}
	if (function->by_path) {
		call->path = name;
		call->kind = name ? call->kind : 0;
		return 0;
	}
	call->fd = numbers.fd >= 0 && numbers.fd <= INT32_MAX ? (int32_t)numbers.fd
							      : call_fd_of_name(name);
	call->subject = name ? SUBJECT_FILE : SUBJECT_UNKNOWN;
	call->label = name;
	return 0;
}
