#include "compiler/builder/Object.h"

#include <bit>

namespace cofactor {

Object Object::boolean(bool truth) {
  Object object(Kind::Bool);
  object.element = DType::Bool;
  object.whole = truth;
  return object;
}

Object Object::integer(WideInt number) {
  Object object(Kind::Int);
  object.element = DType::I64;
  object.whole = number;
  return object;
}

Object Object::real(double number) {
  Object object(Kind::Float);
  object.fraction = number;
  return object;
}

Object Object::dtype(DType dtype) {
  Object object(Kind::DType);
  object.element = dtype;
  return object;
}

Object Object::withText(Kind kind, std::string text) {
  Object object(kind);
  object.edit().text = std::move(text);
  return object;
}

Object Object::function(std::shared_ptr<Callable> callable) {
  Object object(Kind::Function);
  object.edit().callable = std::move(callable);
  return object;
}

Object Object::compound(Kind kind, std::vector<Object> items) {
  Object object(kind);
  object.edit().items = std::move(items);
  return object;
}

Object Object::withWeakFlag(Value flag) const {
  Object object = *this;
  object.isWeakAtRunTime = flag;
  return object;
}

Object::Contents &Object::edit() {
  if (contents.use_count() != 1)
    contents = contents ? std::make_shared<Contents>(*contents) : std::make_shared<Contents>();
  return *contents;
}

const std::string &Object::text() const {
  static const std::string empty;
  return contents ? contents->text : empty;
}

const Object *Object::find(StringRef key) const {
  auto found = llvm::find(keys(), key);
  return found == keys().end() ? nullptr : &items()[found - keys().begin()];
}

void Object::set(StringRef key, Object item) {
  Contents &own = edit();
  if (const Object *old = find(key)) {
    own.items[old - own.items.data()] = std::move(item);
    return;
  }
  own.keys.push_back(key.str());
  own.items.push_back(std::move(item));
}

void Object::erase(StringRef key) {
  Contents &own = edit();
  auto found = llvm::find(own.keys, key);
  own.items.erase(own.items.begin() + (found - own.keys.begin()));
  own.keys.erase(found);
}

bool Object::isIdentical(const Object &other) const {
  if (tag != other.tag)
    return false;
  if (hasItems())
    return contents == other.contents;
  if (tag == Kind::Function)
    return &callable() == &other.callable();
  return value == other.value && weak == other.weak && element == other.element && whole == other.whole &&
         std::bit_cast<uint64_t>(fraction) == std::bit_cast<uint64_t>(other.fraction) &&
         text() == other.text();
}

} // namespace cofactor
