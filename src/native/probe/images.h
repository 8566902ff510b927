// Where the libraries of this process lie. C and C++.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct AddressRange {
  uintptr_t start, end;
} AddressRange;

static inline int findImage(struct dl_phdr_info *image, size_t size, void *result) {
  (void)size;
  AddressRange *wanted = (AddressRange *)result, own = {UINTPTR_MAX, 0};
  for (int index = 0; index < image->dlpi_phnum; ++index) {
    const ElfW(Phdr) *segment = &image->dlpi_phdr[index];
    const uintptr_t start = image->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
    own.start = segment->p_type == PT_LOAD && start < own.start ? start : own.start;
    own.end = segment->p_type == PT_LOAD && end > own.end ? end : own.end;
  }
  const bool isWanted = own.start <= wanted->start && wanted->start < own.end;
  if (isWanted)
    *wanted = own;
  return isWanted;
}

// The library, or else the executable, that holds an address.
static inline AddressRange imageAround(const void *address) {
  AddressRange range = {(uintptr_t)address, 0};
  dl_iterate_phdr(findImage, &range);
  return range;
}

static inline bool isWithin(AddressRange range, const void *address) {
  return range.start <= (uintptr_t)address && (uintptr_t)address < range.end;
}
