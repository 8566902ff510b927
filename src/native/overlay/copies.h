// Gives a command a file of its own to change, in place of the user's.
#pragma once

#include "places.h"

// The path at which to change or create the file, or null with `errno` set. A file that exists is
// copied there first, with its content if that is to be kept.
const char *writablePath(Place *place, bool keepsContent);

// The path for something new, or null with `errno` set if something is there already.
const char *newPath(Place *place);

// The path to give to `open` with these flags, or null with `errno` set.
const char *pathToOpen(int folder, const char *path, int flags, Place *place);
