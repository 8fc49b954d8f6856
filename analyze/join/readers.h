/* The stages by which the calls of a rank's background readers are placed among its steps. */
#pragma once

#include "stages.h"

struct readers {
	const struct census *census;
	struct step_log *log;
	struct logged_rank *rank;
	double cores;	   /* that the job had, or 0 */
	bool own;	   /* they are the program's threads or processes, and no library's */
	bool stopped;	   /* the capture ended before the job did */
	uint32_t in_turn;  /* the readers for files that are not begun early, at most */
	bool pace_assumed; /* no whole epoch shows what a step consumes, only the pace of reading */
};

/* Each is false when memory ran out. */

/* Links the calls that follow one another into chains, and counts the readers of each form. */
bool readers_count(struct readers *readers);
/* Sets the step that needs each call, its lead, and the rank's usual one. */
bool readers_place(struct readers *readers);
/* Sets each call's work, and each step's stage. */
bool readers_measure_work(struct readers *readers);
/* Deals the chains to the readers. */
bool readers_deal(struct readers *readers);
