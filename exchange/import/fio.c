/* Imports fio's iologs, versions 2 and 3. */
#include <linux/falloc.h>

#include "base/clock.h"
#include "input.h"

struct fio_action {
	const char *name;
	uint16_t file_kind, file_flags, block_kind; /* a kind of 0 makes no event */
	bool needs_range;
};

static const struct fio_action fio_actions[] = {
	{ "read", EVENT_READ, IO_POSITIONED, EVENT_BLOCK_READ, true },
	{ "write", EVENT_WRITE, IO_POSITIONED, EVENT_BLOCK_WRITE, true },
	{ "trim", EVENT_ALLOCATE, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, EVENT_BLOCK_TRIM,
	  true },
	{ "sync", EVENT_SYNC, 0, EVENT_BLOCK_FLUSH },
	{ "datasync", EVENT_SYNC, SYNC_DATA_ONLY, EVENT_BLOCK_FLUSH },
	{ "sync_file_range", EVENT_SYNC, SYNC_RANGE },
	{ "open", EVENT_OPEN, OPEN_READ },
	{ "close", EVENT_CLOSE },
	{ "add" },
	{ "wait" },
};

struct fio_log {
	uint64_t version; /* 0 until a header comes */
	bool begun;
	bool restarts; /* a header came since the last time */
	uint32_t thread;
	uint64_t last_length;
};

/* [TIME] FILE ACTION [OFFSET [LENGTH]] */
struct fio_entry {
	struct word front; /* the time and the file, whose name may hold spaces */
	struct word last;  /* the action, or what stands in its place */
	const struct fio_action *action;
	uint64_t numbers[2];
	unsigned count;
};

static bool fio_header(struct word rest, uint64_t *version)
{
	return word_is(word_take_first(&rest), "fio") &&
	       word_is(word_take_first(&rest), "version") &&
	       word_number(word_take_first(&rest), version) && word_is(rest, "iolog");
}

static bool fio_split(struct word line, struct fio_entry *entry)
{
	uint64_t number;

	*entry = (struct fio_entry){ .front = line };
	while (word_number(entry->last = word_take_last(&entry->front), &number) &&
	       entry->count < 2) {
		entry->numbers[1] = entry->numbers[0];
		entry->numbers[0] = number;
		entry->count++;
	}
	for (size_t i = 0; i < COUNT_OF(fio_actions) && !entry->action; i++)
		if (word_is(entry->last, fio_actions[i].name))
			entry->action = &fio_actions[i];
	return entry->action && word_length(entry->front);
}

static bool fio_recognizes(const char *line)
{
	struct fio_entry entry;
	uint64_t version;

	if (fio_header(word_of(line), &version))
		return true;
	if (!fio_split(word_of(line), &entry) || !entry.action->needs_range || entry.count != 2)
		return false;
	word_take_last(&entry.front);
	return !word_length(entry.front) || word_number(entry.front, &version);
}

static bool fio_is_device(struct word path)
{
	static const char *const others[] = { "shm/", "hugepages/", "fd/", "mqueue/" };
	const size_t prefix = strlen("/dev/");

	if (word_length(path) <= prefix || memcmp(path.start, "/dev/", prefix) != 0)
		return false;
	for (size_t i = 0; i < COUNT_OF(others); i++)
		if (!strncmp(path.start + prefix, others[i], strlen(others[i])))
			return false;
	return true;
}

/* A line that ends the file can have lost the last digits of its length. */
static bool fio_seems_cut(struct input *input, uint64_t length)
{
	const struct fio_log *log = input->state;

	if (!input->line.unended || length == log->last_length)
		return false;
	for (uint64_t head = log->last_length; head; head /= 10)
		if (head == length)
			return true;
	if (length % 512)
		warnings_add(input->import->warnings,
			     "%s:%lu: the last line has no newline, so its length of %lu may be "
			     "cut short",
			     input->path, input->line.number, length);
	return false;
}

static int fio_event(struct input *input, const struct fio_entry *entry, struct error *err)
{
	const struct fio_action *action = entry->action;
	struct fio_log *log = input->state;
	bool device = fio_is_device(entry->front);
	struct event event = {
		.start_ns = input->now_ns,
		.kind = device ? action->block_kind : action->file_kind,
		.flags = device ? 0 : action->file_flags,
	};
	int rc;

	if (!event.kind)
		return 0;
	if (action->needs_range) {
		if (entry->count != 2 || fio_seems_cut(input, entry->numbers[1]))
			return input_refuse(input, err, "%s needs an offset and a length",
					    action->name);
		rc = input_set_range(input, &event, entry->numbers[0], entry->numbers[1], 1, err);
		if (rc)
			return rc;
		log->last_length = event.length;
	}
	rc = log->thread ? (int)log->thread : input_thread(input, word_of("fio"), 0, err);
	if (rc < 0)
		return rc;
	event.thread = log->thread = rc;
	rc = device ? input_drive(input, entry->front, 0, err)
		    : input_file(input, entry->front, err);
	event.object = rc;
	return rc <= 0 ? rc : input_event(input, &event, err);
}

/* Where the time falls after a header, a run was appended, with a clock of its own. */
static int fio_set_time(struct input *input, uint64_t count, int64_t unit_ns, struct error *err)
{
	struct fio_log *log = input->state;
	bool falls = count < (uint64_t)(input->now_ns - input->base_ns) / unit_ns;

	if (falls && log->restarts)
		input->base_ns = input->now_ns;
	else if (falls && log->version == 2)
		return 0;
	log->restarts = false;
	input->import->has_times = true;
	return input_set_time(input, count, unit_ns, err);
}

static int fio_time(struct input *input, struct fio_entry *entry, struct error *err)
{
	const struct fio_log *log = input->state;
	struct word path = entry->front;
	uint64_t us;
	bool stamped = word_number(word_take_first(&path), &us) && word_length(path);

	if (log->version == 3 && !stamped)
		return input_refuse(
			input, err,
			"a line of version 3 begins with whole microseconds and a file");
	if (stamped && log->version != 2) {
		entry->front = path;
		return fio_set_time(input, us, input_time_unit_ns(input, NS_PER_US), err);
	}
	if (stamped)
		return input_refuse(input, err,
				    "the line begins with a time, but the header says "
				    "version 2; change that to 3");
	if (!word_is(entry->last, "wait"))
		return 0;
	if (!entry->count)
		return input_refuse(input, err, "wait needs a time");
	/* fio takes this as milliseconds since the start, whatever its manual says. */
	return fio_set_time(input, entry->numbers[0], input->import->time_unit_ns ?: NS_PER_MS,
			    err);
}

static int fio_other_line(struct input *input, struct word line, struct error *err)
{
	struct fio_log *log = input->state;
	uint64_t version;

	if (!fio_header(line, &version)) {
		if (log->begun)
			return input_refuse(
				input, err,
				"\"%.*s\" is not FILE ACTION [OFFSET LENGTH], with one of "
				"fio's actions and whole numbers of bytes",
				WORD_SHOWN(line));
		input_skip(input);
		return 0;
	}
	if (version != 2 && version != 3)
		return input_refuse_all(input, err, "only versions 2 and 3 of the iolog are known");
	log->version = version;
	log->begun = true;
	log->restarts = true;
	return 0;
}

/*
 * Jobs that share a log each append their buffer when it is full, in mid-line. So a line runs into
 * another job's header, or into a later line, which leaves an operation in the file's name.
 */
static bool fio_holds_operation(struct word front)
{
	struct word word = word_take_first(&front);

	while (word_length(front)) {
		struct word next = word_take_first(&front);
		uint64_t number;

		if ((word_is(word, "read") || word_is(word, "write")) &&
		    word_number(next, &number) && word_length(front))
			return true;
		word = next;
	}
	return false;
}

static int fio_refuse_shared(struct input *input, struct error *err)
{
	return input_refuse_all(
		input, err,
		"the line runs into another, as when several jobs share a log; give "
		"each job its own write_iolog, without numjobs, and import them together");
}

static int fio_line(struct input *input, char *text, struct error *err)
{
	struct fio_log *log = input->state;
	struct word line = word_of(text);
	struct fio_entry entry;
	uint64_t version;
	int rc;

	if (!fio_split(line, &entry))
		return log->begun && !fio_header(line, &version) && strstr(text, "fio version ")
			       ? fio_refuse_shared(input, err)
			       : fio_other_line(input, line, err);
	if (fio_holds_operation(entry.front))
		return fio_refuse_shared(input, err);
	log->begun = true;
	rc = fio_time(input, &entry, err);
	input->settled_ns = input->now_ns;
	return rc ?: fio_event(input, &entry, err);
}

static int fio_finish(struct input *input, struct error *err)
{
	struct warnings *unknowns = &input->import->unknowns;

	(void)err;
	if (!input->import->has_times)
		warnings_add(unknowns,
			     "the log has no times, so its operations follow without a pause");
	warnings_add(unknowns, "an iolog has no durations, so it shows neither latency nor queue "
			       "depth; its operations keep their order");
	if (input->import->files.list.count)
		warnings_add(unknowns,
			     "an iolog has neither open flags nor file sizes: I/O is assumed to be "
			     "buffered, and a file ends where its last I/O does");
	return 0;
}

const struct importer importer_fio = {
	.name = "fio",
	.summary = "fio's iolog, version 2 or 3",
	.recognizes = fio_recognizes,
	.state_bytes = sizeof(struct fio_log),
	.line = fio_line,
	.finish = fio_finish,
	.takes_time_unit = true,
};
