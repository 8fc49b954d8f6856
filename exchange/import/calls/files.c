/* Plays calls on files and descriptors: follows positions, sizes and flags. */
#include "player.h"

#define STANDARD_STREAMS 3
/* Made-up inodes are above any pipe's real one. */
#define FIRST_MADE_INODE (1ULL << 40)

static struct named *file_named(const struct player *player, uint32_t file)
{
	return &player->import->files.list.items[file - 1];
}

static bool subject_is_socket(enum subject subject)
{
	return subject == SUBJECT_SOCKET || subject == SUBJECT_NETWORK;
}

static struct opening opening_of_file(const struct player *player, uint32_t file)
{
	bool stored = file && !player->files.items[file].special;

	return (struct opening){ .file = stored ? file : NO_ID,
				 .subject = stored ? SUBJECT_FILE : SUBJECT_OTHER };
}

static int files_bind(struct player *player, int32_t fd, struct opening made,
		      struct opening **opening, struct error *err)
{
	*opening = descriptors_open(player->life->table, fd, made);
	return *opening ? 0 : fail_memory(err);
}

/* The call's descriptor was opened where the log did not show it. */
static int files_adopt(struct player *player, int file, struct opening **opening, struct error *err)
{
	struct opening made = opening_of_file(player, max(file, 0));

	made.position_unseen = true;
	return file < 0 ? file : files_bind(player, player->call.fd, made, opening, err);
}

static int files_follow_name(struct player *player, struct opening **opening, struct error *err)
{
	const struct call *call = &player->call;
	struct descriptors *table = player->life->table;
	int32_t spare_fd = call_fd_of_name(call->label);
	int file = paths_file(player, NO_ID, call->label, err);

	if (file < 0)
		return file;
	if (*opening && (*opening)->file == opening_of_file(player, file).file &&
	    ((*opening)->file || (*opening)->subject == SUBJECT_OTHER))
		return 0;
	if (*opening && (*opening)->file && player->files.items[(*opening)->file].renamed)
		return 0;
	if (spare_fd == call->fd || !descriptors_find(table, spare_fd))
		return files_adopt(player, file, opening, err);
	/* It was opened with no word of its descriptor. */
	if (!descriptors_dup(table, spare_fd, call->fd))
		return fail_memory(err);
	descriptors_close(table, spare_fd);
	*opening = descriptors_find(table, call->fd);
	return 0;
}

/* Only a file has a position or a size. */
static bool call_shows_file(const struct call *call)
{
	bool moves = call->kind == EVENT_READ || call->kind == EVENT_WRITE;

	return call->fd >= STANDARD_STREAMS && call->result >= 0 && !call->path &&
	       (call->kind == CALL_SEEK || (call->traits & CALL_SIZED) ||
		(moves && !(call->traits & CALL_AT_POSITION)));
}

int files_opening(struct player *player, struct opening **opening, struct error *err)
{
	const struct call *call = &player->call;
	struct opening made = { .inode = call->label, .subject = call->subject };

	*opening = call->fd == CALL_NO_FD ? NULL : descriptors_find(player->life->table, call->fd);
	if (call->fd == CALL_NO_FD || (*opening && !call->subject))
		return 0;
	if (!call->subject)
		return call_shows_file(call)
			       ? files_adopt(player, paths_unnamed_file(player, err), opening, err)
			       : 0;
	if (call->subject == SUBJECT_FILE)
		return files_follow_name(player, opening, err);
	if (!*opening ||
	    ((*opening)->subject != call->subject &&
	     !(subject_is_socket((*opening)->subject) && call->subject == SUBJECT_SOCKET)))
		return files_bind(player, call->fd, made, opening, err);
	(*opening)->inode = call->label ?: (*opening)->inode;
	return 0;
}

/* The file that the call names, by its path or its descriptor. */
static int files_named(struct player *player, const struct opening *opening, struct error *err)
{
	const struct call *call = &player->call;
	int folder = opening ? (int)opening->file : 0;

	if (!call->path)
		return folder;
	if (call->fd == CALL_NO_FD)
		folder = call->subject == SUBJECT_FILE ? paths_file(player, NO_ID, call->label, err)
						       : (int)player->life->table->folder;
	return folder < 0 ? folder : paths_file(player, folder, call->path, err);
}

static int files_write(struct player *player, uint32_t file, struct error *err)
{
	const struct call *call = &player->call;
	bool sized = call->traits & CALL_SIZED;

	return player_write(player,
			    (struct event){ .kind = call->kind,
					    .flags = call->flags,
					    .object = file,
					    .offset = call->offset,
					    .length = sized ? 0 : call->length,
					    .result = call->result },
			    err);
}

static int files_open(struct player *player, uint32_t file, struct error *err)
{
	struct call *call = &player->call;
	struct opening made = opening_of_file(player, file), *opening;
	int32_t fd = call->traits & CALL_NO_NUMBER ? call_fd_of_name(call->path)
						   : (int32_t)min(call->result, INT32_MAX);
	int rc;

	made.flags = call->flags;
	rc = files_bind(player, fd, made, &opening, err);
	descriptors_set_on_exec(player->life->table, fd, call->traits & CALL_CLOSES_ON_EXEC);
	call->result = 0;
	if (made.file && (call->flags & OPEN_TRUNCATE))
		player->files.items[file].size_bytes = 0;
	return rc || !made.file ? rc : files_write(player, file, err);
}

static int files_make(struct player *player, const struct opening *like, struct error *err)
{
	const struct call *call = &player->call;
	struct opening made = { .subject = like ? like->subject : call->flags }, *opening;
	int32_t fd = (int32_t)min(call->result, INT32_MAX);
	int rc;

	if (!(call->traits & CALL_OTHER_END))
		player->life->made_inode = FIRST_MADE_INODE + player->inodes++;
	made.inode = player->life->made_inode;
	rc = files_bind(player, fd, made, &opening, err);
	descriptors_set_on_exec(player->life->table, fd, call->traits & CALL_CLOSES_ON_EXEC);
	return rc;
}

static int files_talk(struct player *player, const struct opening *opening, struct error *err)
{
	const struct call *call = &player->call;
	bool sends = call->kind == EVENT_WRITE || call->kind == EVENT_SEND;
	struct event event = {
		.kind = sends ? EVENT_SEND : EVENT_RECEIVE,
		.flags = (subject_is_socket(opening->subject) ? CHANNEL_SOCKET : 0) |
			 (opening->subject == SUBJECT_NETWORK ? CHANNEL_NETWORK : 0),
		.offset = opening->inode,
		.length = call->length,
		.result = call->result,
	};

	if (opening->subject == SUBJECT_OTHER || (call->traits & CALL_ROUGH))
		return 0;
	if (sends)
		player_wake(player, opening->inode);
	return player_write(player, event, err);
}

static int files_move(struct player *player, struct opening *opening, struct error *err)
{
	struct call *call = &player->call;
	uint64_t moved = max(call->result, 0);
	struct file_state *state;

	if (!opening) {
		player->unknown_calls += call->fd >= STANDARD_STREAMS && moved;
		player->unknown_bytes += call->fd >= STANDARD_STREAMS ? moved : 0;
		return 0;
	}
	if (!opening->file)
		return files_talk(player, opening, err);
	state = &player->files.items[opening->file];
	if (call->traits & CALL_AT_POSITION) {
		bool appends = call->kind == EVENT_WRITE && (opening->flags & OPEN_APPEND);

		call->offset = appends ? state->size_bytes : opening->position;
		opening->position = call->offset + moved;
		player->unplaced_calls += opening->position_unseen && call->kind == EVENT_READ;
	}
	if (call->offset > TRACE_MAX_BYTES - call->length)
		return input_over_limit(player->input, "the offset", TRACE_MAX_BYTES, " bytes",
					err);
	if (moved)
		state->size_bytes = max(state->size_bytes, call->offset + moved);
	if (call->kind == EVENT_WRITE && call->start_ns < player->life->checkpoint_ns)
		file_named(player, opening->file)->role = ROLE_CHECKPOINT;
	call->flags |= opening->flags & (IO_DIRECT | IO_SYNCED);
	return files_write(player, opening->file, err);
}

/* Takes in what a call on a file shows of it. */
static void files_learn(struct player *player, uint32_t file)
{
	const struct call *call = &player->call;
	struct file_state *state = &player->files.items[file];
	struct named *named = file_named(player, file);

	if (call->traits & CALL_FOLDER)
		named->type = FILE_FOLDER;
	if (call->traits & (CALL_SPECIAL | CALL_SIZED | CALL_FOLDER))
		state->special = call->traits & CALL_SPECIAL;
	if ((call->traits & CALL_SIZED) && named->type == FILE_FOLDER)
		named->type = FILE_REGULAR;
	if ((call->traits & CALL_SIZED) || call->kind == EVENT_TRUNCATE) {
		state->size_bytes = call->length;
		named->extent_bytes = max(named->extent_bytes, call->length);
	}
	if (call->kind == EVENT_MAP) {
		state->mapped_bytes = max(state->mapped_bytes, call->length);
		state->executed |= call->flags & MAP_FOR_CODE;
	}
	state->renamed |= call->kind == EVENT_RENAME;
}

static void files_seek(struct player *player, struct opening *opening)
{
	const struct call *call = &player->call;
	uint64_t from = call->traits & CALL_AT_POSITION ? opening->position : 0;

	if (call->traits & CALL_AT_END)
		from = player->files.items[opening->file].size_bytes;
	opening->position = max((int64_t)(from + call->offset), 0);
	opening->position_unseen = call->traits & CALL_AT_END;
}

/* The calls that change a descriptor, and make no event. */
static int files_change(struct player *player, struct opening *opening, struct error *err)
{
	const uint16_t settable = IO_DIRECT | OPEN_APPEND;
	const struct call *call = &player->call;
	struct descriptors *table = player->life->table;
	bool closes = call->traits & CALL_CLOSES_ON_EXEC;
	int32_t to = (int32_t)min(call->result, INT32_MAX);

	if (call->kind == CALL_MAKE)
		return files_make(player, opening, err);
	if (call->kind == CALL_CLOSE_RANGE &&
	    !descriptors_sweep(table, closes ? SWEEP_SET_ON_EXEC : SWEEP_CLOSE, call->offset,
			       min(call->length, (uint64_t)INT32_MAX)))
		return fail_memory(err);
	if (call->kind == CALL_DUP && to != call->fd) {
		if (!descriptors_dup(table, call->fd, to))
			return fail_memory(err);
		descriptors_set_on_exec(table, to, closes);
	}
	if (call->kind == CALL_SET_ON_EXEC)
		descriptors_set_on_exec(table, call->fd, closes);
	if (call->kind == CALL_SET_FLAGS && opening)
		opening->flags = (opening->flags & ~settable) | (call->flags & settable);
	if (call->kind == CALL_SEEK && opening && opening->file)
		files_seek(player, opening);
	return 0;
}

int files_play(struct player *player, struct error *err)
{
	const struct call *call = &player->call;
	struct opening *opening;
	int file = files_opening(player, &opening, err);

	if (file < 0)
		return file;
	if (call->kind == EVENT_READ || call->kind == EVENT_WRITE)
		return files_move(player, opening, err);
	if (call->kind == EVENT_RECEIVE || call->kind == EVENT_SEND)
		return opening && !opening->file ? files_talk(player, opening, err) : 0;
	if (call->result < 0)
		return call->kind == EVENT_OPEN || call->kind == EVENT_STAT
			       ? files_write(player, NO_ID, err)
			       : 0;
	file = files_named(player, opening, err);
	if (file < 0)
		return file;
	if (file)
		files_learn(player, file);
	if (opening && !call->path && (call->traits & CALL_SPECIAL) && opening->file)
		*opening = (struct opening){ .users = opening->users, .subject = SUBJECT_OTHER };
	if (call->kind == EVENT_OPEN)
		return files_open(player, file, err);
	if (call->kind == EVENT_CLOSE)
		descriptors_close(player->life->table, call->fd);
	if (call->kind == CALL_CHDIR)
		player->life->table->folder = file;
	if (call->kind >= EVENT_KINDS)
		return files_change(player, opening, err);
	return file && !player->files.items[file].special ? files_write(player, file, err) : 0;
}
