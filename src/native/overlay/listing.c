// Lists a folder that has a copy: first the originals that are still visible, and then the entries
// of the copy. rustc finds crates in this way.
#undef _FORTIFY_SOURCE
#include "native/hook.h"
#include "places.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>

typedef struct Listing {
  DIR *original, *copy;
  struct Listing *next;
} Listing;

static Listing *listings;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

// Returns the listing of the copy that goes with that of an original, or null.
static DIR *findCopy(DIR *original, bool forgets) {
  pthread_mutex_lock(&lock);
  Listing **link = &listings;
  while (*link && (*link)->original != original)
    link = &(*link)->next;
  Listing *found = *link;
  DIR *copy = found ? found->copy : NULL;
  if (found && forgets) {
    *link = found->next;
    free(found);
  }
  pthread_mutex_unlock(&lock);
  return copy;
}

HOOK(DIR *, fdopendir, (int folder)) {
  DIR *original = next_fdopendir()(folder);
  Place place;
  if (!original || !findPlace(folder, ".", true, &place) || place.isOutside || !place.hasCopy ||
      !place.hasOriginal)
    return original;
  Listing *listing = malloc(sizeof *listing);
  if (!listing)
    return original;
  listing->original = original;
  listing->copy = next_fdopendir()(openDirectly(AT_FDCWD, place.copy, O_RDONLY | O_DIRECTORY, 0));
  pthread_mutex_lock(&lock);
  listing->next = listings;
  listings = listing;
  pthread_mutex_unlock(&lock);
  return original;
}

// This goes through the overlay's own `open`.
HOOK(DIR *, opendir, (const char *path)) {
  const int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  return folder < 0 ? NULL : own_fdopendir(folder);
}

HOOK(int, closedir, (DIR * original)) {
  DIR *copy = findCopy(original, true);
  if (copy)
    next_closedir()(copy);
  return next_closedir()(original);
}

HOOK(void, rewinddir, (DIR * original)) {
  DIR *copy = findCopy(original, false);
  if (copy)
    next_rewinddir()(copy);
  next_rewinddir()(original);
}

static bool isDots(const char *name) { return strcmp(name, ".") == 0 || strcmp(name, "..") == 0; }

static bool isOnlyOriginal(DIR *original, const char *name) {
  Place place;
  return !isDots(name) && findPlace(dirfd(original), name, false, &place) &&
         (place.isOutside || (place.hasOriginal && !place.hasCopy));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define READ_FOLDER(name, Entry)                                                                   \
  HOOK(Entry *, name, (DIR * original)) {                                                          \
    DIR *copy = findCopy(original, false);                                                         \
    Entry *entry = next_##name()(original);                                                        \
    while (copy && entry && !isOnlyOriginal(original, entry->d_name))                              \
      entry = next_##name()(original);                                                             \
    return entry || !copy ? entry : next_##name()(copy);                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)
READ_FOLDER(readdir, struct dirent)
#ifdef __GLIBC__
READ_FOLDER(readdir64, struct dirent64)
#endif
