/* Imports the logs of strace: joins the parts of each call, and gives it its times. */
#include "base/units.h"
#include "decode.h"
#include "log.h"

#define STRACE_MAX_UNFINISHED_BYTES (64U << 20)
/* The times of -r do not rise this often without once falling. */
#define STRACE_MOST_RISES 16

static bool strace_recognizes(const char *line)
{
	struct word body = word_of(line);
	enum line_kind kind;

	prefix_take(&body);
	kind = line_kind(body);
	/* A line with a long buffer may not be seen to its end. */
	return kind == LINE_RESUMED ||
	       (kind == LINE_CALL && decode_find(line_name(body)) &&
		(line_has_result(body) || line_is_unfinished(body) || word_length(body) > 4096));
}

static struct line_stamp strace_now(const struct input *input)
{
	const struct strace_log *log = input->state;

	return (struct line_stamp){ log->now_ns, (uint64_t)log->file_pid << CALL_LINE_BITS |
							 input->line.number };
}

/*
 * A descriptor is there from the end of the call that makes it, and a wait's cause comes before its
 * end. All else is in force from its start.
 */
static int strace_add(struct input *input, struct call *call, struct line_stamp began,
		      struct error *err)
{
	const struct strace_log *log = input->state;
	bool late = call->kind == EVENT_OPEN || call->kind == CALL_MAKE || call->kind == CALL_DUP ||
		    call->kind == EVENT_WAIT;
	bool rough = log->timeless || !log->fine;

	call->traits |= rough ? CALL_ROUGH : 0;
	call->start_ns = rough && late ? log->now_ns : began.ns;
	call->turn_ns =
		call->start_ns + (late && !rough ? min(call->duration_ns, TRACE_MAX_NS) : 0);
	call->place = late && !call->place ? strace_now(input).place : began.place;
	return calls_add(input, call, err);
}

static int strand_release(struct input *input, struct strace_task *strand, int64_t now_ns,
			  struct error *err)
{
	struct call *held = &strand->held;

	if (!strand->holds)
		return 0;
	strand->holds = false;
	held->duration_ns = max(now_ns - held->start_ns, 0);
	return strace_add(input, held, (struct line_stamp){ held->start_ns, held->place }, err);
}

/* What -T puts at the end. */
static bool take_duration(struct word *text, int64_t *ns)
{
	const char *open =
		syntax_ends(*text, ">") ? memrchr(text->start, '<', word_length(*text)) : NULL;

	if (!open || open == text->start || !word_is_space(open[-1]) ||
	    !calls_seconds((struct word){ open + 1, text->end - 1 }, ns))
		return false;
	text->end = open - 1;
	return true;
}

/* Notes what a call tells of the tasks, ahead of its turn. */
static int strace_foresee(struct input *input, size_t index, struct decoding *decoding,
			  struct error *err)
{
	struct strace_log *log = input->state;
	struct strace_task *strand = &log->strands.items[index];
	struct logged_task *task = calls_get_task(input, strand->task);
	struct call *call = decoding->calls;
	int child;

	log->asynchronous += decoding->asynchronous;
	if (decoding->folder && !task->folder && !strand->moved)
		task->folder = decoding->folder;
	if (!decoding->count)
		return 0;
	strand->moved |= call->kind == CALL_CHDIR;
	if (call->kind == EVENT_EXEC)
		task->program = call->path;
	if (call->kind != CALL_CLONE)
		return 0;
	child = log_child(input, min(call->offset, (uint64_t)UINT32_MAX), err);
	if (child < 0)
		return child;
	call->offset = log->strands.items[child].task;
	return 0;
}

/* A whole call, from its name on. */
static int strace_call(struct input *input, size_t index, struct word text, struct line_stamp began,
		       struct error *err)
{
	struct strace_log *log = input->state;
	struct word name = line_name(text);
	const struct system_call *known = decode_find(name);
	struct decoding decoding = { input };
	int64_t duration_ns = max(log->now_ns - began.ns, 0);
	bool timed = take_duration(&text, &duration_ns);
	struct syntax syntax;
	int rc;

	log->timed_calls |= timed;
	log->has_calls |= timed || !syntax_ends(text, "?");
	if (!known)
		return 0;
	rc = syntax_split((struct word){ name.end + 1, text.end }, &syntax)
		     ? decode_call(&decoding, known, &syntax, err)
		     : -EBADMSG;
	/* A last line without its duration may have lost digits of its result too. */
	if (rc == -EBADMSG || (input->line.unended && log->timed_calls && !timed &&
			       decoding.calls->kind != EVENT_EXIT)) {
		import_lose(input->import, !input->line.unended);
		input_skip(input);
		return 0;
	}
	if (input->line.unended && !timed && decoding.calls->result >= 0 &&
	    decoding.calls->result < (int64_t)decoding.calls->length / 10 + 1 &&
	    (decoding.calls->kind == EVENT_READ || decoding.calls->kind == EVENT_WRITE))
		warnings_add(input->import->warnings,
			     "%s:%lu: the last line has no newline, so its result may be cut short",
			     input->path, input->line.number);
	rc = rc ?: strace_foresee(input, index, &decoding, err);
	for (unsigned i = 0; i < decoding.count && !rc; i++) {
		struct strace_task *strand = &log->strands.items[index];
		struct call *call = &decoding.calls[i];

		call->task = strand->task;
		call->duration_ns = duration_ns;
		call->traits |= timed ? 0 : CALL_UNTIMED;
		if (call->kind != EVENT_WAIT || timed || began.place != strace_now(input).place) {
			rc = strace_add(input, call, began, err);
			continue;
		}
		call->start_ns = began.ns;
		call->place = began.place;
		strand->held = *call;
		strand->holds = true;
	}
	return rc;
}

static bool call_clones(const char *text)
{
	return !strncmp(text, "clone", 5) || !strncmp(text, "fork", 4) ||
	       !strncmp(text, "vfork", 5);
}

/* The caller frees it. */
static char *strand_take_unfinished(struct strace_log *log, struct strace_task *strand)
{
	if (strand->unfinished) {
		log->unfinished_bytes -= strlen(strand->unfinished);
		log->cloning -= call_clones(strand->unfinished);
	}
	return take_pointer(&strand->unfinished);
}

static int strace_suspend(struct input *input, struct strace_task *strand, struct word body,
			  struct error *err)
{
	struct strace_log *log = input->state;
	const char *mark = memrchr(body.start, '<', word_length(body));

	free(strand_take_unfinished(log, strand));
	strand->unfinished = strndup(body.start, (mark ?: body.end) - body.start);
	if (!strand->unfinished)
		return fail_memory(err);
	strand->began = strace_now(input);
	log->cloning += call_clones(strand->unfinished);
	log->unfinished_bytes += strlen(strand->unfinished);
	if (log->unfinished_bytes > STRACE_MAX_UNFINISHED_BYTES)
		return input_over_limit(input, "the text of unfinished calls",
					STRACE_MAX_UNFINISHED_BYTES, " bytes", err);
	return 0;
}

/* The caller frees it. NULL when memory ran out. */
static char *text_join(const char *first, struct word second)
{
	char *whole = malloc(strlen(first) + word_length(second) + 1);

	if (whole)
		*(char *)mempcpy(stpcpy(whole, first), second.start, word_length(second)) = '\0';
	return whole;
}

static int strace_resume(struct input *input, size_t index, struct word body, struct error *err)
{
	struct strace_log *log = input->state;
	struct strace_task *strand = &log->strands.items[index];
	struct word name = line_name((struct word){ body.start + strlen("<... "), body.end });
	AUTO_FREE char *first = strand_take_unfinished(log, strand);
	AUTO_FREE char *whole = NULL;

	/* The log began within the call; or, after an exec, another thread's pid goes on with it.
	 */
	if (!first || strncmp(first, name.start, word_length(name)) != 0 ||
	    first[word_length(name)] != '(') {
		if (decode_find(name) && !word_is(name, "execve"))
			input_skip(input);
		return 0;
	}
	whole = text_join(first, syntax_after(body, " resumed>"));
	return whole ? strace_call(input, index, word_of(whole), strand->began, err)
		     : fail_memory(err);
}

static int strace_take(struct input *input, const struct prefix *prefix, enum line_kind kind,
		       struct word body, struct error *err)
{
	struct strace_log *log = input->state;
	int index = log_strand(input, prefix, kind == LINE_RESUMED, err);
	int rc = index < 0 ? index : log_set_time(input, prefix, err);
	struct strace_task *strand;

	if (rc)
		return rc;
	strand = &log->strands.items[index];
	strand->exited = kind == LINE_EXIT;
	rc = strand_release(input, strand, log->now_ns, err);
	if (rc || kind == LINE_SIGNAL)
		return rc;
	if (kind == LINE_EXIT) {
		struct call call = { .kind = EVENT_EXIT, .task = strand->task };

		free(strand_take_unfinished(log, strand));
		return strace_add(input, &call, strace_now(input), err);
	}
	if (kind == LINE_RESUMED)
		return strace_resume(input, index, body, err);
	return line_is_unfinished(body) ? strace_suspend(input, strand, body, err)
					: strace_call(input, index, body, strace_now(input), err);
}

static void strace_drop_broken(struct input *input)
{
	struct strace_log *log = input->state;

	if (!log->broken)
		return;
	/* The job's own output may look like the start of a call, but it has no time. */
	import_lose(input->import,
		    log->clock &&
			    prefix_take(&(struct word){ log->broken, strchr(log->broken, '\0') })
				    .clock);
	if (!input->skipped++)
		input->first_skipped = log->broken_line;
	free(take_pointer(&log->broken));
}

/* Takes off strace's own word of a new task, which it writes wherever the line has got to. */
static int strace_take_notice(struct input *input, char *line, struct error *err)
{
	const struct strace_log *log = input->state;
	char *notice = strstr(line, "strace: Process ");
	bool child = notice && log->strands.count && syntax_ends(word_of(notice), " attached");
	int rc = 0;

	if (child)
		rc = log_child(input, strtoul(notice + strlen("strace: Process "), NULL, 10), err);
	if (notice)
		*notice = '\0';
	return min(rc, 0);
}

/* Of -k, and of -e read and -e write. */
static bool line_is_detail(const char *line)
{
	return strchr(">|*", *line) && (!*line || line[1] == ' ');
}

static int strace_line(struct input *input, char *line, struct error *err)
{
	struct strace_log *log = input->state;
	int rc = syntax_ends(word_of(line), "tached") ? strace_take_notice(input, line, err) : 0;
	struct word body = word_of(line);
	struct prefix prefix = prefix_take(&body);
	enum line_kind kind = line_kind(body);
	bool ends = line_is_unfinished(body) || line_has_result(body);
	AUTO_FREE char *whole = NULL;

	if (rc || line_is_detail(line))
		return rc;
	if (kind == LINE_FOREIGN && log->broken && ends) {
		whole = text_join(log->broken, word_of(line));
		free(take_pointer(&log->broken));
		if (!whole)
			return fail_memory(err);
		body = word_of(whole);
		prefix = prefix_take(&body);
		kind = line_kind(body);
	}
	/* A program's own output can look like a call, but for the time. */
	if (kind == LINE_FOREIGN ||
	    (log->clock && !prefix.clock && !decode_find(line_name(body)))) {
		input_skip(input);
		return 0;
	}
	strace_drop_broken(input);
	if (ends || (kind != LINE_CALL && kind != LINE_RESUMED))
		return strace_take(input, &prefix, kind, body, err);
	log->broken_line = input->line.number;
	log->broken = strdup(line);
	return log->broken ? 0 : fail_memory(err);
}

static void strace_tell(struct input *input)
{
	const struct strace_log *log = input->state;
	struct warnings *unknowns = &input->import->unknowns;

	if (log->timeless)
		warnings_add(unknowns,
			     "%s, so calls follow without a pause and show no steps; use -ttt",
			     log->clock ? "the times of -r mean nothing under -ff"
					: "the log has no times");
	else if (log->relative)
		warnings_add(unknowns, "the times begin near 0, so each is taken to count from the "
				       "line before, as under -r");
	else if (!log->fine)
		warnings_add(unknowns, "times are in whole seconds, so each second's calls are "
				       "spread evenly over it, and show no steps; use -ttt");
	if (log->file_pid && input->import->input_count > 1 && (log->timeless || !log->fine))
		warnings_add(unknowns, "nothing orders one task's calls among another's, so "
				       "offsets on descriptors that they share may be wrong");
	if (!log->timed_calls)
		warnings_add(unknowns, "the log has no durations, so waits for the drive cannot be "
				       "separated from CPU time; use -T");
	warnings_add(unknowns, "strace slows every call, and a replay keeps that as time on the "
			       "CPU; it shows neither page faults nor what reached the drive");
	if (log->asynchronous) {
		import_note_gap(input->import, LOG_GAP_ASYNCHRONOUS_IO);
		warnings_add(input->import->warnings,
			     "the I/O that was handed to io_uring or Linux AIO is left out; "
			     "traintrace capture records it");
	}
}

static void strace_release(void *state)
{
	struct strace_log *log = state;

	for (size_t i = 0; i < log->strands.count; i++)
		free(log->strands.items[i].unfinished);
	vector_free(&log->strands);
	map_free(&log->places);
	free(log->broken);
	*log = (struct strace_log){ 0 };
}

static int strace_end_file(struct input *input, struct error *err)
{
	struct strace_log *log = input->state;
	int rc = 0;

	strace_drop_broken(input);
	for (size_t i = 0; i < log->strands.count && !rc; i++)
		rc = strand_release(input, &log->strands.items[i], 0, err);
	if (!rc && log->rises > STRACE_MOST_RISES && !log->falls)
		return fail(
			err, EBADMSG,
			"%s: its times begin near 0, as under -r, but never fall; if they count "
			"from the start, add 1000000000 seconds to each",
			input->path);
	/* A thread that only exits has no call to show -T by. */
	if (log->has_calls) {
		input->import->has_times |= !log->timeless;
		input->import->has_durations |= log->timed_calls;
		input->import->hides_steps |= log->timeless || !log->fine;
		strace_tell(input);
	}
	strace_release(log);
	return rc;
}

const struct importer importer_strace = {
	.name = "strace",
	.summary = "strace's log, best with -f -ttt -T -y",
	.recognizes = strace_recognizes,
	.state_bytes = sizeof(struct strace_log),
	.line = strace_line,
	.end_file = strace_end_file,
	.release = strace_release,
	.pooled = true,
	.long_lines = true,
};
