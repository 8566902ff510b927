// `system` and `popen` start their shell out of the interposer's sight. Where the environment lacks
// something, that shell sets it and starts another.
#include "environment.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void writeQuoted(FILE *out, const char *text) {
  fputs(" '", out);
  for (; *text; ++text)
    *text == '\'' ? fputs("'\\''", out) : fputc(*text, out);
  fputc('\'', out);
}

// To be freed. Null if the command can run as it is.
static char *withVariables(const char *command) {
  char text[countText(environ)], *variables[countVariables(environ)], *script = NULL;
  size_t added, size;
  completeEnvironment(environ, true, variables, text, &added);
  FILE *out = command && added > 0 ? open_memstream(&script, &size) : NULL;
  if (!out)
    return NULL;
  fputs("export", out);
  for (size_t index = 0; index < added; ++index)
    writeQuoted(out, variables[index]);
  fputs("; exec /bin/sh -c --", out);
  writeQuoted(out, command);
  fputs(" sh", out);
  fclose(out);
  return script;
}

int system(const char *command) {
  int (*next)(const char *) = dlsym(RTLD_NEXT, "system");
  char *script = withVariables(command);
  const int status = next(script ? script : command);
  free(script);
  return status;
}

FILE *popen(const char *command, const char *modes) {
  FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, "popen");
  char *script = withVariables(command);
  FILE *stream = next(script ? script : command, modes);
  free(script);
  return stream;
}
