/* traintrace sweep, for a command that is made of sweeps. */
#pragma once

#include "base/json.h"

/* Gives the exit status. With `kept`, the report and its warnings go there and are not printed. */
int sweep_command(int argc, char **argv, json_object **kept);
