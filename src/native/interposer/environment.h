// Keeps the interposer, and passdelta's variables, in every process of the build.
//
// Where the build has dropped them they are put back, and then hidden from the program, which sees
// the environment that the build gave it.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(hidden)

// The priority of the constructor that sets `isShim` and saves the variables. Others rely on both.
enum { FirstConstructor = 101 };

// Whether this process is passdelta's shim.
extern bool isShim;

// Once, as the process starts.
void saveVariables(void);

// One of passdelta's, also if `environment` has dropped it.
const char *ownVariable(char *const environment[], const char *nameAndEquals);

// How much room `completeEnvironment` needs.
size_t countVariables(char *const environment[]);
size_t countText(char *const environment[]);

// The environment for a new program, which is the given one if nothing has to change. What was
// added comes first, and `*added` says how many those are.
char *const *completeEnvironment(char *const environment[], bool canPreload, char **variables,
                                 char *text, size_t *added);

#pragma GCC visibility pop
