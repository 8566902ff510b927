// Names a machine pass in a way that is safe in a signal handler.
//
// A pass either overrides `getPassName` with a getter that returns a constant string, or leaves it
// to LLVM's base class, which takes the lock of the pass registry. The handler may have interrupted
// the holder of that lock, so this keeps a copy of the registry that is read without one.
#pragma once

#include "probe/layout.h"

#include <dlfcn.h>

// LLVM has fewer than 1,000 such passes with all its targets.
enum { PassSlots = 4096 };

static struct {
  const void *baseGetter;
  const LegacyPassInfo *slots[PassSlots];
} passNames;

// The slot that has this id, or the empty one where it belongs. Null if the table is full.
static const LegacyPassInfo **slotOfPass(const void *id) {
  for (size_t step = 0; step < PassSlots; ++step) {
    const LegacyPassInfo **slot = &passNames.slots[((uintptr_t)id * 31 + step) % PassSlots];
    const LegacyPassInfo *info = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
    if (!info || info->id == id)
      return slot;
  }
  return NULL;
}

// The registry's lock keeps writers apart, and it never frees an entry before the process ends.
static void notePass(PassListener *listener, const LegacyPassInfo *info) {
  (void)listener;
  const LegacyPassInfo **slot = slotOfPass(info->id);
  if (slot)
    __atomic_store_n(slot, info, __ATOMIC_RELEASE);
}

// Once, before the first sample. Without these functions, only overriding passes have names.
static void copyPassRegistry(void) {
  static const PassListenerFunctions functions = {{NULL, NULL}, notePass, notePass};
  static PassListener listener = {&functions};
  void *(*registry)(void) = dlsym(RTLD_DEFAULT, "_ZN4llvm12PassRegistry15getPassRegistryEv");
  void (*listen)(void *, PassListener *) =
      dlsym(RTLD_DEFAULT,
            "_ZN4llvm12PassRegistry23addRegistrationListenerEPNS_24PassRegistrationListenerE");
  void (*enumerate)(void *, PassListener *) =
      dlsym(RTLD_DEFAULT, "_ZN4llvm12PassRegistry13enumerateWithEPNS_24PassRegistrationListenerE");
  passNames.baseGetter = dlsym(RTLD_DEFAULT, "_ZNK4llvm4Pass11getPassNameEv");
  if (registry && listen && enumerate) {
    listen(registry(), &listener);
    enumerate(registry(), &listener);
  }
}

static Text nameOfPass(const LegacyPass *pass) {
  if (passNames.baseGetter && (const void *)pass->functions->name != passNames.baseGetter)
    return pass->functions->name(pass);
  const LegacyPassInfo **slot = slotOfPass(pass->id);
  const LegacyPassInfo *info = slot ? __atomic_load_n(slot, __ATOMIC_ACQUIRE) : NULL;
  return info && info->id == pass->id ? info->name : textOf("(unnamed pass)");
}
