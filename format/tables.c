/* Codes definitions as columns, and back. */
#include "tables.h"

#include <stddef.h>

#include "base/arith.h"

enum coding {
	CODING_PLAIN,
	CODING_OPTIONAL, /* plain, and all 0 if the column is absent */
	CODING_DELTA,
	CODING_TEXT,
};

struct table_field {
	const char *name;
	enum coding coding;
	size_t offset, size;
	uint64_t most; /* value, or length of a text */
};

#define FIELD(type, member, coding, most)                                                          \
	{                                                                                          \
#member, CODING_##coding, offsetof(struct type, member),                           \
			sizeof(((struct type *)0)->member), most                                   \
	}

static const struct table_field drive_fields[] = {
	FIELD(trace_drive, id, DELTA, TRACE_MAX_DRIVES),
	FIELD(trace_drive, sector_bytes, PLAIN, UINT32_MAX),
	FIELD(trace_drive, device, DELTA, UINT64_MAX),
	FIELD(trace_drive, size_bytes, PLAIN, TRACE_MAX_BYTES),
	FIELD(trace_drive, readahead_bytes, PLAIN, TRACE_MAX_BYTES),
	FIELD(trace_drive, name, TEXT, TRACE_MAX_PATH),
	FIELD(trace_drive, model, TEXT, TRACE_MAX_PATH),
	FIELD(trace_drive, scheduler, TEXT, TRACE_MAX_PATH),
	FIELD(trace_drive, group, OPTIONAL, TRACE_MAX_DRIVES),
};
static const struct table_field thread_fields[] = {
	FIELD(trace_thread, id, DELTA, TRACE_MAX_THREADS),
	FIELD(trace_thread, process, DELTA, TRACE_MAX_THREADS),
	FIELD(trace_thread, parent, DELTA, TRACE_MAX_THREADS),
	FIELD(trace_thread, host, PLAIN, UINT32_MAX),
	FIELD(trace_thread, pid, DELTA, UINT32_MAX),
	FIELD(trace_thread, tid, DELTA, UINT32_MAX),
	FIELD(trace_thread, name, TEXT, TRACE_MAX_PATH),
	FIELD(trace_thread, interpreter, OPTIONAL, 1),
};
static const struct table_field file_fields[] = {
	FIELD(trace_file, id, DELTA, TRACE_MAX_FILES),
	FIELD(trace_file, drive, PLAIN, TRACE_MAX_DRIVES),
	FIELD(trace_file, type, PLAIN, FILE_DEVICE),
	FIELD(trace_file, role, PLAIN, ROLE_OTHER),
	FIELD(trace_file, in_memory, PLAIN, 1),
	FIELD(trace_file, device, DELTA, UINT64_MAX),
	FIELD(trace_file, inode, DELTA, UINT64_MAX),
	FIELD(trace_file, size_bytes, PLAIN, TRACE_MAX_BYTES),
	FIELD(trace_file, path, TEXT, TRACE_MAX_PATH),
	FIELD(trace_file, traits, OPTIONAL, UINT32_MAX),
	FIELD(trace_file, family, OPTIONAL, UINT32_MAX),
};

/* A table's first field is its id. */
static const struct schema {
	const char *noun;
	const struct table_field *fields;
	size_t field_count, row_size;
} schemas[TABLES] = {
	{ "drive", drive_fields, COUNT_OF(drive_fields), sizeof(struct trace_drive) },
	{ "thread", thread_fields, COUNT_OF(thread_fields), sizeof(struct trace_thread) },
	{ "file", file_fields, COUNT_OF(file_fields), sizeof(struct trace_file) },
};

static const char *field_text(const struct table_field *field, const void *row)
{
	const char *text = *(const char *const *)((const char *)row + field->offset);

	return text ? text : "";
}

/* The value of a number, or the length of a text. */
static uint64_t field_get(const struct table_field *field, const void *row)
{
	const void *at = (const char *)row + field->offset;

	if (field->coding == CODING_TEXT)
		return strlen(field_text(field, row));
	if (field->size == sizeof(uint8_t))
		return *(const uint8_t *)at;
	return field->size == sizeof(uint32_t) ? *(const uint32_t *)at : *(const uint64_t *)at;
}

static void field_set(const struct table_field *field, void *row, uint64_t value)
{
	void *at = (char *)row + field->offset;

	if (field->size == sizeof(uint8_t))
		*(uint8_t *)at = value;
	else if (field->size == sizeof(uint32_t))
		*(uint32_t *)at = value;
	else
		*(uint64_t *)at = value;
}

static bool table_links_hold(enum table table, const void *row, const uint32_t *defined)
{
	const struct trace_thread *thread = row;
	const struct trace_file *file = row;
	const struct trace_drive *drive = row;

	if (table == TABLE_THREADS)
		return thread->process && thread->process <= thread->id &&
		       thread->parent < thread->id;
	if (table == TABLE_DRIVES)
		return drive->group < drive->id;
	return file->drive <= defined[TABLE_DRIVES];
}

int table_admit(enum table table, const void *row, uint32_t defined[TABLES], struct error *err)
{
	const struct schema *schema = &schemas[table];
	uint32_t id = field_get(schema->fields, row);
	int expanded_bytes = DEFINITION_BYTES;

	for (size_t i = 0; i < schema->field_count; i++) {
		const struct table_field *field = &schema->fields[i];
		uint64_t value = field_get(field, row);

		if (value > field->most)
			return fail(err, EINVAL, "the %s of %s %u is over the limit of %llu",
				    field->name, schema->noun, id, (unsigned long long)field->most);
		if (field->coding == CODING_TEXT)
			expanded_bytes += (int)value;
	}
	if (!id || id > defined[table] + 1)
		return fail(err, EINVAL, "%s %u is defined out of order", schema->noun, id);
	if (!table_links_hold(table, row, defined))
		return fail(err, EINVAL, "%s %u names an id that is not defined before it",
			    schema->noun, id);
	defined[table] = max(defined[table], id);
	return expanded_bytes;
}

static void encode_text(struct buffer *column, char *last, const char *text)
{
	size_t shared = 0, rest;

	while (text[shared] && text[shared] == last[shared])
		shared++;
	rest = strlen(text + shared) + 1;
	buffer_varint(column, shared);
	buffer_add(column, text + shared, rest);
	memcpy(last + shared, text + shared, rest);
}

void table_encode(enum table table, struct buffer sections[SECTIONS], struct table_history *history,
		  const void *row)
{
	const struct schema *schema = &schemas[table];
	struct buffer *columns = &sections[SECTION_OF_TABLE(table)];
	size_t texts = 0;

	for (size_t i = 0; i < schema->field_count; i++) {
		const struct table_field *field = &schema->fields[i];
		uint64_t value;

		if (field->coding == CODING_TEXT) {
			encode_text(&columns[i], history->texts[texts++], field_text(field, row));
			continue;
		}
		value = field_get(field, row);
		buffer_varint(&columns[i], field->coding == CODING_DELTA
						   ? zigzag(value - history->numbers[i])
						   : value);
		history->numbers[i] = value;
	}
}

/* A column's value in the previous row. */
struct previous {
	uint64_t number; /* or the text's length */
	const char *text;
};

static bool decode_field(struct table_decoder *decoder, const struct table_field *field,
			 struct byte_cursor *column, struct previous *last, void *row)
{
	uint64_t value =
		field->coding == CODING_OPTIONAL && !column->size ? 0 : cursor_varint(column);
	char *text = decoder->rows.texts.items + decoder->rows.texts.count;
	const char *rest;
	size_t length;

	if (field->coding != CODING_TEXT) {
		last->number =
			field->coding == CODING_DELTA ? last->number + unzigzag(value) : value;
		if (cursor_failed(column) || last->number > field->most)
			return false;
		field_set(field, row, last->number);
		return true;
	}
	rest = cursor_text(column, &length);
	if (!rest || value > last->number || value + length > field->most)
		return false;
	if (value)
		memcpy(text, last->text, value);
	memcpy(text + value, rest, length + 1);
	*last = (struct previous){ value + length, text };
	decoder->rows.texts.count += last->number + 1;
	*(const char **)((char *)row + field->offset) = text;
	return true;
}

static int table_decode(struct table_decoder *decoder, enum table table,
			struct byte_cursor *columns, struct error *err)
{
	const struct schema *schema = &schemas[table];
	struct previous last[GROUP_COLUMNS] = { 0 };
	struct buffer *rows = &decoder->rows.of[table];

	for (; columns->at < columns->size; decoder->counts[table]++) {
		void *row;
		int rc;

		if (!buffer_room(rows, schema->row_size))
			return fail_memory(err);
		row = rows->items + rows->count;
		rows->count += schema->row_size;
		for (size_t i = 0; i < schema->field_count; i++)
			if (!decode_field(decoder, &schema->fields[i], &columns[i], &last[i], row))
				return fail(err, EBADMSG, "a %s's %s is missing or over its limit",
					    schema->noun, schema->fields[i].name);
		rc = table_admit(table, row, decoder->defined, err);
		if (rc < 0)
			return -EBADMSG;
		decoder->expanded_bytes += rc;
		if (decoder->expanded_bytes > FRAME_MAX_DEFINED_BYTES)
			return fail(err, EBADMSG, "a frame's definitions are over the limit of %s",
				    units_size(FRAME_MAX_DEFINED_BYTES).text);
	}
	for (size_t i = 0; i < schema->field_count; i++)
		if (columns[i].at != columns[i].size)
			return fail(err, EBADMSG, "the columns of %ss differ in length",
				    schema->noun);
	return 0;
}

/* It reads the column as decode_field will. */
static uint64_t column_text_room(struct byte_cursor column)
{
	for (uint64_t room = 0;;) {
		uint64_t shared = cursor_varint(&column);
		size_t length;

		if (!cursor_text(&column, &length))
			return room;
		room += min(shared, (uint64_t)TRACE_MAX_PATH) + length + 1;
	}
}

/* The most that a frame's texts can take, with the row that goes over the limit. */
static size_t tables_text_room(const struct byte_cursor *sections)
{
	const uint64_t row_bytes = TABLE_MAX_TEXTS * (TRACE_MAX_PATH + 1);
	uint64_t room = 1; /* so that they have an address */

	for (enum table table = 0; table < TABLES; table++)
		for (size_t i = 0; i < schemas[table].field_count; i++)
			if (schemas[table].fields[i].coding == CODING_TEXT)
				room += column_text_room(sections[SECTION_OF_TABLE(table) + i]);
	return min(room, FRAME_MAX_DEFINED_BYTES + row_bytes);
}

int tables_decode(struct table_decoder *decoder, struct byte_cursor sections[SECTIONS],
		  struct error *err)
{
	size_t room = tables_text_room(sections);

	if (!vector_reserve(&decoder->rows.texts, room))
		return fail_memory(err);
	decoder->expanded_bytes = decoder->rows.texts.count = 0;
	for (enum table table = 0; table < TABLES; table++) {
		int rc;

		decoder->rows.of[table].count = decoder->counts[table] = 0;
		rc = table_decode(decoder, table, &sections[SECTION_OF_TABLE(table)], err);
		if (rc)
			return rc;
	}
	return 0;
}

void table_rows_free(struct table_rows *rows)
{
	for (enum table table = 0; table < TABLES; table++)
		vector_free(&rows->of[table]);
	vector_free(&rows->texts);
}
