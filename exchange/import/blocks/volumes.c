/* Finds a CSV file's columns, and turns its rows into the requests of a drive for each volume. */
#include "volumes.h"

#include <ctype.h>

#include "../../export/put.h"
#include "../read/cells.h"
#include "base/clock.h"
#include "base/units.h"

#define VOLUME_HOST_BYTES 253

static struct column_layout layout_usual(const struct dialect *dialect, char separator)
{
	struct column_layout layout = { .count = dialect->count, .separator = separator };

	for (unsigned i = 0; i < dialect->count; i++)
		layout.places[dialect->columns[i].column] = i;
	return layout;
}

struct header {
	struct column_layout layout;
	unsigned named;	     /* of the dialect's columns */
	bool moved;	     /* one of them is out of its usual place */
	const char *missing; /* or named twice */
};

static struct header header_read(const struct dialect *dialect, const char *line)
{
	struct header header = { .layout.separator = cells_separator(line) };
	struct cells cells;

	if (!cells_split(&cells, line + strspn(line, "#"), header.layout.separator))
		cells.count = 0;
	header.layout.count = cells.count;
	for (unsigned i = 0; i < dialect->count; i++) {
		unsigned *place = &header.layout.places[dialect->columns[i].column], found = 0;

		for (unsigned at = 0; at < cells.count; at++) {
			if (cell_is_name(cells.at[at], dialect->columns[i].name)) {
				*place = at;
				found++;
			}
		}
		header.named += found > 0;
		header.moved |= found && *place != i;
		if (found != 1)
			header.missing = dialect->columns[i].name;
	}
	return header;
}

/* 0 if the cell names none. */
static int kind_read(const struct dialect *dialect, struct word cell)
{
	uint64_t number;

	if (dialect->numbered_kinds && cell_number(cell, &number))
		return number > 1 ? 0 : number ? EVENT_BLOCK_WRITE : EVENT_BLOCK_READ;
	if (word_is(cell, "R") || word_is(cell, "Read"))
		return EVENT_BLOCK_READ;
	return word_is(cell, "W") || word_is(cell, "Write") ? EVENT_BLOCK_WRITE : 0;
}

struct row {
	uint64_t values[COLUMNS];
	struct word host;
};

/* Gives the place among the dialect's columns of the first that is wrong, or their count. */
static unsigned row_read(struct row *row, const struct dialect *dialect,
			 const struct column_layout *layout, const struct cells *cells)
{
	unsigned i;

	for (i = 0; i < dialect->count; i++) {
		enum column column = dialect->columns[i].column;
		struct word cell = cells->at[layout->places[column]];
		bool sound = layout->places[column] < cells->count && word_length(cell);

		if (!sound)
			break;
		if (column == COLUMN_HOST)
			row->host = cell;
		else if (column == COLUMN_KIND)
			sound = (row->values[column] = kind_read(dialect, cell));
		else
			sound = cell_number(cell, &row->values[column]);
		if (!sound)
			break;
	}
	return i;
}

/* Titles and notes: what could not be a row, however damaged. */
static bool cells_are_prose(const struct cells *cells)
{
	unsigned numbers = 0;

	for (unsigned i = 0; i < cells->count; i++)
		numbers += word_length(cells->at[i]) && (unsigned)*cells->at[i].start - '0' <= 9;
	return numbers < 2 && (!numbers || (unsigned)*cells->at[0].start - '0' > 9);
}

bool volumes_recognize(const struct dialect *dialect, const char *line)
{
	struct column_layout layout = layout_usual(dialect, cells_separator(line));
	struct row row = { 0 };
	struct cells cells;

	if (!cells_split(&cells, line, layout.separator))
		return false;
	/* What is nearly of the format is taken, to be refused with its cause. */
	if (cells.count != layout.count || row_read(&row, dialect, &layout, &cells) < layout.count)
		return header_read(dialect, line).named >= dialect->count - 1 ||
		       (cells.count == layout.count && !dialect->numbered_kinds &&
			layout.separator != ' ' && !cells_are_prose(&cells) &&
			kind_read(dialect, cells.at[layout.places[COLUMN_KIND]]));
	return row.values[COLUMN_TIME] >= dialect->least_time &&
	       row.values[COLUMN_TIME] <= dialect->most_time;
}

/* The names of the columns in their usual order, as a header has them. */
static const char *dialect_header(const struct dialect *dialect, char *text, size_t size)
{
	for (unsigned i = 0, used = 0; i < dialect->count; i++)
		used += snprintf(text + used, size - used, "%s%s", i ? "," : "",
				 dialect->columns[i].name);
	return text;
}

static int row_refuse(const struct dialect *dialect, struct input *input, const struct cells *cells,
		      unsigned wrong, struct error *err)
{
	const struct column_layout *layout = &((struct volumes *)input->state)->layout;
	char names[128];
	struct word cell;
	enum column column;

	if (wrong == dialect->count ||
	    layout->places[dialect->columns[wrong].column] >= cells->all ||
	    cells->count > layout->count)
		return input_refuse(input, err, "the row has %u cells, not the %u of %s",
				    cells->count, layout->count,
				    layout->count == dialect->count
					    ? dialect_header(dialect, names, sizeof(names))
					    : "the header");
	column = dialect->columns[wrong].column;
	cell = cells->at[layout->places[column]];
	return input_refuse(
		input, err, "%s is \"%.*s\", which is not %s", dialect->columns[wrong].name,
		WORD_SHOWN(cell),
		column == COLUMN_HOST ? "a name"
		: column != COLUMN_KIND
			? "a whole number in plain digits (has a spreadsheet rewritten it?)"
		: dialect->numbered_kinds ? "0 for a read or 1 for a write"
					  : "R, Read, W or Write");
}

/* Gives 1 for a header, which it takes, and 0 for another line. */
static int volumes_header(const struct dialect *dialect, struct input *input, const char *line,
			  struct error *err)
{
	struct volumes *volumes = input->state;
	struct header header = header_read(dialect, line);
	char names[128];

	if (!header.missing) {
		volumes->layout = header.layout;
		return 1;
	}
	/* Read by position, such columns would be mistaken for one another. */
	if (header.moved && header.named > 1 && header.layout.count >= dialect->count - 1 &&
	    header.layout.separator != ' ')
		return input_refuse_all(
			input, err,
			"the header does not name %s once, and its columns are not in "
			"the usual order: %s",
			header.missing, dialect_header(dialect, names, sizeof(names)));
	return 0;
}

/* A volume is named by its number's value, however that was spelled. */
static int volumes_drive(struct input *input, const struct row *row, struct error *err)
{
	char name[VOLUME_HOST_BYTES + 32], *end = name;

	if (word_length(row->host) > VOLUME_HOST_BYTES)
		return input_out_of_range(input, "the host's name", VOLUME_HOST_BYTES, " bytes",
					  err);
	if (row->values[COLUMN_VOLUME] > INT64_MAX)
		return input_out_of_range(input, "the volume's number", INT64_MAX, "", err);
	if (word_length(row->host)) {
		for (const char *at = row->host.start; at < row->host.end; at++)
			*end++ = (char)tolower((unsigned char)*at);
		*end++ = '_';
	}
	end = put_digits(end, row->values[COLUMN_VOLUME]);
	return input_drive(input, (struct word){ name, end }, 0, err);
}

static int volumes_keep(const struct dialect *dialect, struct input *input, const struct row *row,
			struct error *err)
{
	struct volumes *volumes = input->state;
	const int64_t most_ticks = TRACE_MAX_NS / volumes->tick_ns;
	int64_t start = (int64_t)min(row->values[COLUMN_TIME], 1UL << 62);
	int64_t ticks = (int64_t)min(row->values[COLUMN_DURATION], (uint64_t)most_ticks + 1);
	int64_t first = volumes->rows ? min(volumes->first_ticks, start) : start;
	int64_t last = max(volumes->last_ticks, start + ticks);
	struct event event = { .kind = row->values[COLUMN_KIND] };
	int rc;

	if (last - first > most_ticks || start == 1L << 62)
		return input_refuse(input, err,
				    "the time is over the limit of %lld seconds from that of other "
				    "rows",
				    TRACE_MAX_NS / NS_PER_S);
	rc = input_set_range(input, &event, row->values[COLUMN_OFFSET], row->values[COLUMN_LENGTH],
			     dialect->unit_bytes, err)
		     ?: volumes_drive(input, row, err);
	if (rc <= 0)
		return rc;
	if (!volumes->rows)
		input_check_date(input, row->values[COLUMN_TIME], volumes->tick_ns);
	volumes->empty_rows += !event.length;
	volumes->rows++;
	volumes->first_ticks = first;
	volumes->last_ticks = last;
	/* A trace takes each thread's requests in the order of their ends. */
	return block_records_add(&volumes->records,
				 &(struct block_record){ start + ticks, event.offset,
							 .duration_ns = ticks * volumes->tick_ns,
							 .length = event.length, .drive = rc,
							 .kind = event.kind },
				 err);
}

static int volumes_other_line(const struct dialect *dialect, struct input *input, const char *line,
			      const struct cells *cells, unsigned wrong, struct error *err)
{
	int rc = volumes_header(dialect, input, line, err);

	/* A spreadsheet's #N/A or #VALUE! does not begin a comment. */
	if (rc ||
	    (*line == '#' && !(isupper((unsigned char)line[1]) && cells->count == dialect->count)))
		return min(rc, 0);
	/* Before the first row, a title may hold a date and a time. */
	if (!cells_are_prose(cells) &&
	    (((struct volumes *)input->state)->widest_last || strpbrk(line, ",;|\t")))
		return row_refuse(dialect, input, cells, wrong, err);
	/* Excel takes a first line of "sep=;" as the separator's name. */
	if (cells->count && *line != '#' && strncasecmp(line, "sep=", 4) != 0)
		input_skip(input);
	return 0;
}

int volumes_line(const struct dialect *dialect, struct input *input, const char *line,
		 struct error *err)
{
	struct volumes *volumes = input->state;
	struct row row = { 0 };
	struct cells cells;
	size_t width;
	unsigned wrong;
	char separator;
	int rc;

	if (volumes->input != input) {
		volumes->input = input;
		volumes->layout = layout_usual(dialect, 0);
		volumes->widest_last = 0;
		volumes->tick_ns = input_time_unit_ns(input, dialect->tick_ns);
	}
	separator = (char)(volumes->layout.separator ?: cells_separator(line));
	if (!cells_split(&cells, line, separator) && *line != '#')
		return input_refuse(input, err, "the row has an open quote, or over %d cells",
				    CELLS_MAX);
	wrong = *line == '#' ? 0 : row_read(&row, dialect, &volumes->layout, &cells);
	/* Of the columns that a header adds, the last may be empty, and its tab trimmed away. */
	if (wrong < dialect->count || cells.count > volumes->layout.count ||
	    (cells.all < volumes->layout.count && separator != '\t'))
		return volumes_other_line(dialect, input, line, &cells, wrong, err);
	volumes->layout.separator = separator;
	width = word_length(cells.at[cells.count - 1]);
	rc = volumes_keep(dialect, input, &row, err);
	if (!rc && input->line.unended && width < volumes->widest_last)
		warnings_add(
			input->import->warnings,
			"%s:%lu: the last line has no newline, so its \"%.*s\" may be cut short",
			input->path, input->line.number, WORD_SHOWN(cells.at[cells.count - 1]));
	volumes->widest_last = max(volumes->widest_last, width);
	return rc;
}

static int volumes_write(struct input *input, const struct block_record *request, struct error *err)
{
	struct volumes *volumes = input->state;
	struct event event = block_record_event(request);
	uint32_t *thread;

	if (!vector_cover(&volumes->threads, (size_t)request->drive + 1))
		return fail_memory(err);
	thread = &volumes->threads.items[request->drive];
	if (!*thread) {
		const char *name = input->import->drives.list.items[request->drive - 1].name;
		int id = input_thread(input, word_of(name), 0, err);

		if (id < 0)
			return id;
		*thread = id;
	}
	input->settled_ns = (request->key - volumes->first_ticks) * volumes->tick_ns;
	input->import->has_durations |= request->duration_ns > 0;
	event.thread = *thread;
	event.duration_ns = request->duration_ns;
	event.start_ns = input->settled_ns - request->duration_ns;
	return input_event(input, &event, err);
}

int volumes_finish(const struct dialect *dialect, struct input *input, struct error *err)
{
	struct warnings *unknowns = &input->import->unknowns;
	struct volumes *volumes = input->state;
	int rc;

	rc = block_records_drain(&volumes->records, input, volumes_write, err);
	if (rc)
		return rc;
	input->import->has_times = true;
	if (volumes->empty_rows)
		warnings_add(unknowns, "%s of the requests have a length of 0",
			     units_count((double)volumes->empty_rows).text);
	if (dialect->note)
		warnings_add(unknowns, "%s", dialect->note);
	warnings_add(unknowns, "the rows name no files or processes, and leave out flushes, trims "
			       "and the reads that a cache served; each volume is one thread");
	return 0;
}

void volumes_release(void *state)
{
	struct volumes *volumes = state;

	merge_sort_free(&volumes->records);
	vector_free(&volumes->threads);
}
