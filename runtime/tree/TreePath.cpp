#include "cofactor/tree_path.h"

#include "cofactor/error.h"
#include "runtime/tree/Wording.h"

#include <ostream>

namespace cofactor {

TreePath::TreePath(std::initializer_list<Step> steps) {
  for (const Step &step : steps)
    keys.push_back(step.key);
}

TreePath::TreePath(const std::string &dotted) {
  TextCursor cursor(dotted);
  for (int next = dotted.empty() ? -1 : '.'; next >= 0;) {
    std::optional<std::string> key;
    if ((next = cursor.takeCharacter()) == '"') {
      key = trees::parseQuoted(cursor);
      next = cursor.takeCharacter();
    } else {
      for (; next >= 0 && next != '.'; next = cursor.takeCharacter())
        (key ? *key : key.emplace()) += static_cast<char>(next);
    }
    if (!key || (next >= 0 && next != '.'))
      throw Error::plain("`" + dotted +
                         "` is not a path: write steps with dots between them, as in `layers.0.w`");
    keys.push_back(std::move(*key));
  }
}

TreePath TreePath::parent() const {
  if (isRoot())
    throw Error::plain("the root of a tree has no parent");
  TreePath path = *this;
  path.keys.pop_back();
  return path;
}

TreePath TreePath::operator/(Step step) const {
  TreePath path = *this;
  path.keys.push_back(std::move(step.key));
  return path;
}

std::string TreePath::str() const {
  std::string text;
  for (const std::string &key : keys) {
    text += text.empty() ? "" : ".";
    text += key.empty() || key.find_first_of(".\"") != std::string::npos ? trees::quote(key) : key;
  }
  return text;
}

std::ostream &operator<<(std::ostream &stream, const TreePath &path) { return stream << path.str(); }

} // namespace cofactor
