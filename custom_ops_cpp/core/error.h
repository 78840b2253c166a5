// The error for bad attributes and inputs.
#pragma once

#include <sstream>
#include <stdexcept>

namespace detops {

struct InvalidArgument : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <class... Parts>
std::string Text(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  (text << ... << parts);
  return text.str();
}

// Throws InvalidArgument, with the parts joined as its message. They should name the input and its value; the
// runtime's adapter puts the op's name in front.
template <class... Parts>
[[noreturn]] void Refuse(const Parts&... parts) {
  throw InvalidArgument(Text(parts...));
}

template <class Values>
std::string ListText(const Values& values) {
  std::string text;
  for (const auto& value : values) text += Text(text.empty() ? "" : ", ", value);
  return "[" + text + "]";
}

}  // namespace detops
