/* The qualify command, for one host or several. */
#pragma once

#include "replay/qualify.h"

/* `hosts` may be NULL. Only the first host reports. Returns the exit status. */
int qualify_command(int argc, char **argv, const struct qualify_hosts *hosts);
