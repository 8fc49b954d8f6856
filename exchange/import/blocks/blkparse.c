/* Imports the text that blkparse prints by default. */
#include <ctype.h>

#include "base/clock.h"
#include "base/sysfs.h"
#include "base/units.h"
#include "stages.h"

/* On one CPU, a time further back than this begins another recording. */
#define BLK_RESTART_NS (100 * NS_PER_MS)

struct blk_text {
	struct stages stages;
	int64_t latest_ns;
	bool summed_up; /* since the last event */
};

/* MAJOR,MINOR CPU SEQUENCE SECONDS PID ACTION RWBS [SECTOR [+ COUNT]] [(ELAPSED)] [NAME] */
struct blk_line {
	struct word device, action, rwbs, rest;
	uint64_t major, minor, cpu, sequence, ns, pid;
};

static bool blk_seconds(struct word word, uint64_t *ns)
{
	const char *point = memchr(word.start, '.', word_length(word));
	uint64_t whole, part = 0;

	if (point ? word.end - point > 10 || !word_pair(word, '.', &whole, &part)
		  : !word_number(word, &whole))
		return false;
	for (ptrdiff_t digits = point ? word.end - point - 1 : 0; digits < 9; digits++)
		part *= 10;
	*ns = whole <= TRACE_MAX_NS / NS_PER_S ? whole * NS_PER_S + part : UINT64_MAX;
	return true;
}

/* 1 for an event's line, 0 for another kind of line, and -1 for one that only begins as one. */
static int blk_split(const char *text, struct blk_line *line)
{
	struct word *rest = &line->rest;

	*rest = word_of(text);
	line->device = word_take_first(rest);
	if (!word_pair(line->device, ',', &line->major, &line->minor))
		return 0;
	if (!word_number(word_take_first(rest), &line->cpu) ||
	    !word_number(word_take_first(rest), &line->sequence) ||
	    !blk_seconds(word_take_first(rest), &line->ns) ||
	    !word_number(word_take_first(rest), &line->pid) ||
	    (line->major | line->minor | line->cpu | line->pid) > UINT32_MAX)
		return -1;
	line->action = word_take_first(rest);
	line->rwbs = word_take_first(rest);
	return word_length(line->rwbs) && isalpha((unsigned char)*line->action.start) ? 1 : -1;
}

static bool blk_recognizes(const char *text)
{
	struct blk_line line;

	return blk_split(text, &line) > 0;
}

/* What blkparse prints before and after the events. */
static bool blk_is_summary(const char *text)
{
	static const char *const starts[] = {
		"CPU",	    "Total",	  "Read",   "Write", "IO unplugs", "PC Read",
		"PC Write", "Throughput", "Events", "Skips", "Input file",
	};

	for (size_t i = 0; i < COUNT_OF(starts); i++)
		if (!strncasecmp(text, starts[i], strlen(starts[i])))
			return true;
	return false;
}

/* blktrace ends with "Total: N events (dropped N)", and blkparse with "Skips: N forward (N - P%)".
 */
static void blk_count_lost(struct input *input, const char *text)
{
	const char *mark = !strncasecmp(text, "Skips", strlen("Skips"))	  ? "forward ("
			   : !strncasecmp(text, "Total", strlen("Total")) ? "(dropped "
									  : NULL;
	const char *at = mark ? strcasestr(text, mark) : NULL;
	uint64_t count = 0;

	if (!at)
		return;
	/* The digits are grouped as the locale has it. */
	for (at += strlen(mark); isdigit((unsigned char)*at) || *at == ',' || *at == '.'; at++)
		count = isdigit((unsigned char)*at) ? min(count * 10 + (*at - '0'), 1UL << 48)
						    : count;
	if (count)
		warnings_add(input->import->warnings,
			     "%s:%lu: the log says that it lacks %s records", input->path,
			     input->line.number, units_count((double)count).text);
	import_lose(input->import, count);
}

/* An F is a flush when it comes first, and FUA later. False for a letter that is not known. */
static bool blk_kind(struct word rwbs, struct event *event)
{
	for (const char *at = rwbs.start; at < rwbs.end; at++) {
		int letter = toupper((unsigned char)*at);

		if (letter == 'R' || letter == 'W' || letter == 'D')
			event->kind = letter == 'R'   ? EVENT_BLOCK_READ
				      : letter == 'W' ? EVENT_BLOCK_WRITE
						      : EVENT_BLOCK_TRIM;
		else if (letter == 'F')
			event->flags |= at == rwbs.start ? BLOCK_PREFLUSH : BLOCK_FUA;
		else if (letter == 'A' || letter == 'S' || letter == 'M')
			event->flags |= letter == 'A'	? BLOCK_READAHEAD
					: letter == 'S' ? BLOCK_SYNC
							: BLOCK_METADATA;
		else if (!strchr("NBEU", letter))
			return false;
	}
	return true;
}

/* Leaves the kind 0 for what moves no sectors and flushes nothing, such as a SCSI command. */
static int blk_request(struct input *input, struct blk_line *line, struct event *event,
		       struct error *err)
{
	const char *open = memchr(line->rest.start, '[', word_length(line->rest));
	struct word range = { line->rest.start, open ?: line->rest.end };
	struct word first = word_take_first(&range);
	uint64_t sector = 0, count = 0;

	if (!blk_kind(line->rwbs, event))
		return input_refuse(input, err,
				    "\"%.*s\" is not a kind of request, such as R or WS",
				    WORD_SHOWN(line->rwbs));
	if (memchr(first.start, '+', range.end - first.start)
		    ? !word_number(first, &sector) || !word_is(word_take_first(&range), "+") ||
			      !word_number(word_take_first(&range), &count)
		    : word_length(range) && *range.start != '(' && *first.start != '(')
		return input_refuse(input, err, "\"%.*s\" is not SECTOR + COUNT, in whole numbers",
				    WORD_SHOWN(line->rest));
	if (!open && (input->line.unended || !count))
		return input_refuse(input, err, "the line is cut short");
	line->rest.start = open ? open + 1 : line->rest.end;
	line->rest.end = memrchr(line->rest.start, ']', word_length(line->rest)) ?: line->rest.end;
	if (count)
		return input_set_range(input, event, sector, count, SYSFS_SECTOR_BYTES, err);
	event->kind = event->flags & BLOCK_PREFLUSH ? EVENT_BLOCK_FLUSH : 0;
	event->flags = 0;
	return 0;
}

static uint16_t blk_status(struct word status)
{
	uint64_t code;

	status.start += word_length(status) && *status.start == '-';
	return word_number(status, &code) ? min(code, (uint64_t)UINT16_MAX) : 0;
}

/* Reading from a pipe, blkparse prints the CPUs out of order; but each is in order itself. */
static int blk_place(struct input *input, struct blk_line *line, uint32_t drive, struct error *err)
{
	struct blk_text *text = input->state;
	int64_t ns = (int64_t)min(line->ns, TRACE_MAX_NS + 1UL);
	struct cpu_stream *stream;
	int rc = stages_stream(input, drive, line->cpu, &stream, err);
	bool restarts;

	if (rc)
		return rc;
	if (text->summed_up && input->base_ns + ns < text->latest_ns)
		input->base_ns = text->latest_ns;
	text->summed_up = false;
	/* What it saw before the last restart no longer counts. */
	stream->begun &= !input->base_ns || stream->ns > input->base_ns;
	restarts = stream->begun && line->sequence <= stream->sequence &&
		   input->base_ns + ns < stream->ns - BLK_RESTART_NS;
	if (restarts) {
		warnings_add(input->import->warnings,
			     "%s:%lu: the time begins again, so what follows is put after the rest",
			     input->path, input->line.number);
		input->base_ns = text->latest_ns;
	}
	text->stages.repeated += !restarts && stream->begun && line->sequence <= stream->sequence;
	ns += input->base_ns;
	if (ns > TRACE_MAX_NS)
		return input_out_of_range(input, "the time", TRACE_MAX_NS / NS_PER_S, " seconds",
					  err);
	*stream = (struct cpu_stream){ line->sequence, ns, true };
	text->latest_ns = max(text->latest_ns, ns);
	line->ns = ns;
	return 0;
}

static int blk_line(struct input *input, char *text, struct error *err)
{
	struct event event = { 0 };
	struct blk_line line = { 0 };
	int rc = blk_split(text, &line), action;

	if (rc < 0)
		return input_refuse(input, err,
				    "the line is not DEVICE CPU SEQUENCE SECONDS PID ACTION RWBS, "
				    "as blkparse prints without -f");
	if (!rc && !blk_is_summary(text))
		input_skip(input);
	if (!rc)
		blk_count_lost(input, text);
	if (!rc && !strncasecmp(text, "Throughput", strlen("Throughput")))
		((struct blk_text *)input->state)->summed_up = true;
	action = rc && word_length(line.action) == 1 ? toupper(*line.action.start) : ' ';
	if (!strchr("QDRC", action))
		return 0;
	rc = blk_request(input, &line, &event, err);
	if (rc || !event.kind)
		return rc;
	rc = input_drive(input, line.device, line.major << 32 | line.minor, err);
	if (rc <= 0)
		return rc;
	event.object = rc;
	rc = blk_place(input, &line, event.object, err);
	if (!rc && (action == 'Q' || action == 'D'))
		rc = stages_name(input, line.pid, line.rest, err);
	return rc
		       ?: stages_add(input,
				     (struct block_record){
					     .pid = line.pid,
					     .status = action == 'C' ? blk_status(line.rest) : 0,
					     .action = (char)action },
				     &event, (int64_t)line.ns, err);
}

const struct importer importer_blkparse = {
	.name = "blkparse",
	.summary = "the text that blkparse prints",
	.recognizes = blk_recognizes,
	.state_bytes = sizeof(struct blk_text),
	.line = blk_line,
	.finish = stages_finish,
	.release = stages_release,
};
