// Hashes each function before the first pass. C and C++.
//
// Debug info and the names of local values and private constants are left out, since they change
// with lines that have only moved.
#pragma once

#include "layout.h"
#include "native/probe/arrival.h"
#include "size_cache.h"
#include "values.h"

enum { SteeringAttributes = 5 };

static inline bool hasAttribute(const void *function, unsigned position, const char *name) {
  return attributeAt(function, position, attributeKind(name, strlen(name))) != NULL;
}

static inline void mixOperand(Arrival *arrival, const void *operand) {
  const int kind = valueKind(operand);
  Text name = {NULL, 0};
  if (kind == InstructionValue || kind == ArgumentValue || kind == BlockValue) {
    mixLocal(arrival, operand);
  } else if (kind == IntegerValue && integerWidth(typeOf(operand)) <= 64) {
    mixNumber(&arrival->instructions, integerValue(operand));
  } else if (kind == FunctionValue) {
    name.data = valueName(operand, &name.size);
    mixCallee(arrival, withoutEscape(name));
  } else if (kind == VariableValue && linkageOf(operand) != PrivateLinkage) {
    name.data = valueName(operand, &name.size);
    mixName(arrival, name);
  } else if (kind == RealValue) {
    int losesInfo = 0;
    const double real = realValue(operand, &losesInfo);
    const Text bytes = {(const char *)&real, sizeof real};
    mixNumber(&arrival->instructions, hashOf(bytes));
  } else {
    mixNumber(&arrival->instructions, (uint64_t)kind);
  }
}

static inline void mixInstruction(void *context, const void *instruction) {
  Arrival *arrival = (Arrival *)context;
  const void *type = typeOf(instruction);
  const int kind = typeKind(type);
  const uint64_t width = kind == IntegerType ? integerWidth(type) : 0;
  // The bytes after the opcode hold a comparison's predicate and flags such as `nsw`. The lowest
  // bit says whether a value handle is watching.
  uint32_t head = 0;
  memcpy(&head, (const char *)instruction + subclassIdOffset(llvmMajor()), sizeof head);
  mixNumber(&arrival->instructions, (head & ~0x100U) | (uint64_t)kind << 32 | width << 40);
  mixLocal(arrival, instruction);
  const int count = operandCount(instruction);
  for (int index = 0; index < count; ++index) {
    const void *operand = operandAt(instruction, (unsigned)index);
    if (operand)
      mixOperand(arrival, operand);
  }
}

static inline void traceArrivals(const SizeCache *cache) {
  static const char *const Names[SteeringAttributes] = {"noinline", "alwaysinline", "inlinehint",
                                                        "cold", "minsize"};
  unsigned kinds[SteeringAttributes];
  for (int index = 0; index < SteeringAttributes; ++index)
    kinds[index] = attributeKind(Names[index], strlen(Names[index]));
  Arrival arrival;
  memset(&arrival, 0, sizeof arrival);
  for (size_t position = 0; position < cache->all.size; ++position) {
    const Tracked *known = cache->all.items[position];
    if (!known->symbol)
      continue;
    for (int index = 0; index < SteeringAttributes; ++index)
      mixNumber(&arrival.attributes, attributeAt(known->function, ~0U, kinds[index]) != NULL);
    forEachInstruction(known->function, mixInstruction, &arrival);
    traceArrival(cache->trace, known->symbol->id, &arrival);
  }
}
