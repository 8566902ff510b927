// Logs the files that each process of a build reads, writes and renames.
#pragma once

// Call this once, as a process starts. Without it nothing is logged.
__attribute__((visibility("hidden"))) void startFileLog(void);
