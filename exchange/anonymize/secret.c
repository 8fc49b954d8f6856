/* Keyed hashes, by libsodium: BLAKE2b for names, SipHash for noise. */
#include "secret.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "base/units.h"
#include "exchange/anonymize.h"

#define KEY_MOST_BYTES MIB
/* Names grow, and a path must still fit. Below this depth, only a file's own folder is kept. */
#define MOST_DEPTH (TRACE_MAX_PATH / (NAME_DIGITS + 1) - 3)

static int secret_read(struct secret *secret, const char *path, struct warnings *warnings,
		       struct error *err)
{
	AUTO_FILE FILE *file = fopen(path, "re");
	AUTO_FREE unsigned char *key = malloc(KEY_MOST_BYTES + 1);
	size_t bytes = file && key ? fread(key, 1, KEY_MOST_BYTES + 1, file) : 0;

	if (!key)
		return fail_memory(err);
	if (!file || ferror(file))
		return fail(err, errno, "cannot read the key file %s: %m", path);
	/* An editor may add a line's end, or change it. */
	while (bytes && bytes <= KEY_MOST_BYTES &&
	       (key[bytes - 1] == '\n' || key[bytes - 1] == '\r'))
		bytes--;
	if (!bytes || bytes > KEY_MOST_BYTES)
		return fail(err, EINVAL,
			    "the key file %s is %s; make one with: head -c 32 /dev/urandom >FILE",
			    path, bytes ? "over the limit of 1 MiB" : "empty");
	if (bytes < ANONYMIZE_GOOD_KEY_BYTES)
		warnings_add(warnings,
			     "the key has under %d bytes; whoever guesses it can test guesses of "
			     "the names",
			     ANONYMIZE_GOOD_KEY_BYTES);
	crypto_generichash((unsigned char *)secret, sizeof(*secret), key, bytes, NULL, 0);
	sodium_memzero(key, bytes);
	return 0;
}

int secret_open(struct secret *secret, const char *key_file, struct warnings *warnings,
		struct error *err)
{
	if (sodium_init() < 0)
		return fail(err, EIO, "cannot start libsodium");
	if (key_file)
		return secret_read(secret, key_file, warnings, err);
	randombytes_buf(secret, sizeof(*secret));
	return 0;
}

static uint64_t secret_short(const struct secret *secret, const void *bytes, size_t count)
{
	uint64_t hash;

	crypto_shorthash((unsigned char *)&hash, bytes, count, secret->noise);
	return le64toh(hash);
}

uint64_t secret_noise(const struct secret *secret, enum purpose purpose, uint64_t a, uint64_t b)
{
	uint64_t words[] = { htole64(purpose), htole64(a), htole64(b) };

	return secret_short(secret, words, sizeof(words));
}

uint64_t secret_digest(const struct secret *secret, const char *text)
{
	return secret_short(secret, text, strlen(text));
}

void secret_path(const struct secret *secret, const char *path, struct made_path *made)
{
	const char *last = strrchr(path, '/');
	unsigned char hash[crypto_generichash_BYTES_MIN];
	crypto_generichash_state so_far, name;
	char *at = made->text;

	crypto_generichash_init(&so_far, secret->names, sizeof(secret->names), sizeof(hash));
	for (size_t depth = 0;; depth++) {
		size_t length = strcspn(path, "/");
		bool shown = depth < MOST_DEPTH || path + length >= last;

		crypto_generichash_update(&so_far, (const unsigned char *)path, length);
		if (length && shown) {
			name = so_far;
			crypto_generichash_final(&name, hash, sizeof(hash));
			sodium_bin2hex(at, NAME_DIGITS + 1, hash, NAME_DIGITS / 2);
			at += NAME_DIGITS;
		}
		if (!path[length])
			break;
		if (shown)
			*at++ = '/';
		crypto_generichash_update(&so_far, (const unsigned char *)"/", 1);
		path += length + 1;
	}
	*at = '\0';
}

void secret_close(struct secret *secret)
{
	sodium_memzero(secret, sizeof(*secret));
}
