// Arrays and maps for the probes. This and the other headers that say so are both C and C++, since
// installing passdelta needs only a C compiler.
#pragma once

#include "memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Laid out, and passed, as LLVM's StringRef is.
typedef struct Text {
  const char *data;
  size_t size;
} Text;

static inline Text textOf(const char *string) {
  const Text text = {string, strlen(string)};
  return text;
}

static inline bool isSameText(Text a, Text b) {
  return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)
#define ARRAY(Type)                                                                                \
  struct {                                                                                         \
    Type *items;                                                                                   \
    size_t size, capacity;                                                                         \
  }

#define RESERVE(array, wanted)                                                                     \
  ((array).capacity >= (wanted)                                                                    \
       ? (void)0                                                                                   \
       : (void)((array).items = (__typeof__((array).items))checked(                                \
                    realloc((void *)(array).items, 2 * (size_t)(wanted) * sizeof *(array).items)), \
                (array).capacity = 2 * (size_t)(wanted)))

#define APPEND(array, item) (RESERVE(array, (array).size + 1), (array).items[(array).size++] = item)
// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

typedef struct Slot {
  uint64_t key;
  void *value;
} Slot;

// From numbers to pointers that are not null. Zeroed, it is empty.
typedef struct Map {
  Slot *slots;
  size_t size, capacity;
} Map;

static inline size_t homeOf(const Map *map, uint64_t key) {
  return (size_t)(key * 0x9e3779b97f4a7c15 >> 32) & (map->capacity - 1);
}

static inline Slot *slotOf(const Map *map, uint64_t key) {
  size_t index = homeOf(map, key);
  while (map->slots[index].value && map->slots[index].key != key)
    index = (index + 1) & (map->capacity - 1);
  return &map->slots[index];
}

static inline void *mapFind(const Map *map, uint64_t key) {
  return map->capacity > 0 ? slotOf(map, key)->value : NULL;
}

static inline void mapSet(Map *map, uint64_t key, void *value) {
  if (2 * map->size >= map->capacity) {
    const Map old = *map;
    const size_t capacity = old.capacity > 0 ? 2 * old.capacity : 64;
    map->slots = (Slot *)checked(calloc(capacity, sizeof(Slot)));
    map->capacity = capacity;
    for (size_t index = 0; index < old.capacity; ++index)
      if (old.slots[index].value)
        *slotOf(map, old.slots[index].key) = old.slots[index];
    free(old.slots);
  }
  Slot *slot = slotOf(map, key);
  map->size += !slot->value;
  slot->key = key;
  slot->value = value;
}

// The key must be there. Later entries close the gap, so that no search stops at it.
static inline void mapErase(Map *map, uint64_t key) {
  const size_t mask = map->capacity - 1;
  size_t gap = (size_t)(slotOf(map, key) - map->slots);
  for (size_t next = (gap + 1) & mask; map->slots[next].value; next = (next + 1) & mask)
    if (((next - homeOf(map, map->slots[next].key)) & mask) >= ((next - gap) & mask)) {
      map->slots[gap] = map->slots[next];
      gap = next;
    }
  map->slots[gap].value = NULL;
  --map->size;
}

// Frees the values too.
static inline void mapFree(Map *map) {
  for (size_t index = 0; index < map->capacity; ++index)
    free(map->slots[index].value);
  free(map->slots);
}

static inline uint64_t hashOf(Text text) {
  uint64_t hash = text.size;
  for (size_t start = 0; start < text.size; start += 8) {
    uint64_t word = 0;
    memcpy(&word, text.data + start, text.size - start < 8 ? text.size - start : 8);
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  }
  return hash;
}

// The entry of a name, in a map whose values start with a Text. A new one has `size` bytes, which
// are zero but for that.
static inline void *mapIntern(Map *map, Text name, size_t size, bool *isNew) {
  uint64_t key = hashOf(name);
  Text *entry = (Text *)mapFind(map, key);
  while (entry && !isSameText(*entry, name))
    entry = (Text *)mapFind(map, ++key);
  *isNew = !entry;
  if (!entry) {
    entry = (Text *)checked(calloc(1, size + name.size + 1));
    entry->data = name.size > 0 ? (char *)memcpy((char *)entry + size, name.data, name.size) : "";
    entry->size = name.size;
    mapSet(map, key, entry);
  }
  return entry;
}

// This prefix tells LLVM's back end to leave a name alone, and is no part of the symbol.
static inline Text withoutEscape(Text name) {
  const size_t skipped = name.size > 0 && name.data[0] == '\1';
  const Text plain = {name.data + skipped, name.size - skipped};
  return plain;
}
