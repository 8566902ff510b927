// What passdelta tells a probe, through the compiler's environment.
#pragma once

#include <cstdlib>
#include <string>

namespace passdelta {

inline std::string environment(const char *name) {
  const char *value = std::getenv(name);
  return value ? value : "";
}

struct Settings {
  // The start of each trace's path. Empty when nothing is being recorded.
  std::string tracePrefix = environment("PASSDELTA_TRACE");
  // An existing file that takes the errno of a failed write.
  std::string healthFile = environment("PASSDELTA_SESSION") + "/health";
  // Names of captures and other switches, with commas between them.
  std::string switches = "," + environment("PASSDELTA_SWITCHES") + ",";

  bool isOn(const std::string &name) const {
    return switches.find("," + name + ",") != std::string::npos;
  }
};

} // namespace passdelta
