/* Stopping a command cleanly. */
#pragma once

/*
 * Makes the stop signals set stop_requested and interrupt waits. A second SIGINT or SIGTERM ends
 * the program.
 */
void signals_catch(void);
