/* The key, and the names and noise that are drawn from it. */
#pragma once

#include <sodium.h>

#include "base/error.h"
#include "format/trace.h"

#define NAME_DIGITS 16

struct secret {
	unsigned char names[crypto_generichash_KEYBYTES];
	unsigned char noise[crypto_shorthash_KEYBYTES];
};

/* Noise of one purpose says nothing of another's. */
enum purpose {
	PURPOSE_FAMILY,
	PURPOSE_FOLDER,
	PURPOSE_SIZE,
	PURPOSE_SPREAD,
	PURPOSE_PAGE,
	PURPOSE_BASE,
	PURPOSE_SHIFT,
	PURPOSE_REQUEST,
};

struct made_path {
	char text[TRACE_MAX_PATH + 1];
};

/* `key_file` may be NULL. */
int secret_open(struct secret *secret, const char *key_file, struct warnings *warnings,
		struct error *err);
uint64_t secret_noise(const struct secret *secret, enum purpose purpose, uint64_t a, uint64_t b);
/* One number for a whole text. */
uint64_t secret_digest(const struct secret *secret, const char *text);
/* Each name is a hash of all the path up to it, so equal names in two folders come out unequal. */
void secret_path(const struct secret *secret, const char *path, struct made_path *made);
void secret_close(struct secret *secret);
