// The overlay makes a command that runs again see the user's files at their own paths, while all
// that it writes lands in $PASSDELTA_OVERLAY. That folder holds:
//
//   files/PATH   the copy of the file whose real path is PATH. It hides the original.
//   hidden/HASH  a marker that the original with this hash of its path is removed.
//   log          what was read, for src/native/overlay_folder.rs.
//
// The folders in $PASSDELTA_WRITABLE, one on each line, are left alone, and so are devices.
#pragma once

#include <limits.h>
#include <stdbool.h>

// What a path leads to.
typedef struct Place {
  // The path as the command knows it, with links resolved.
  char path[PATH_MAX];
  char copy[PATH_MAX];
  // It is in a folder that is left alone. Only `path` is set.
  bool isOutside;
  bool hasCopy, hasOriginal;
} Place;

// Finds a path that is relative to an open folder or AT_FDCWD. The last part need not exist. On an
// error, sets `errno` and returns false.
bool findPlace(int folder, const char *path, bool followsLink, Place *place);

static inline bool exists(const Place *place) { return place->hasCopy || place->hasOriginal; }

// The path of the file that the command should see. Nothing is there if it should see none.
const char *visiblePath(const Place *place);

// Takes the overlay's folder off the start of a real path, and returns the new length.
long removeOverlayFolder(char *path);

// Marks the original as removed.
bool hideOriginal(const Place *place);

// Makes the folders that the copy goes into.
bool makeFoldersOfCopy(const Place *place);

bool isFolder(const char *path);

void logRead(const Place *place);
