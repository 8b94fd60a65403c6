// The fixture of the tests that need a GPU, or the stand-in for one.
#pragma once

#include "runtime/device/Device.h"
#include "runtime/device/DeviceLibrary.h"
#include "test/unit/ErrorOf.h"

#include <vector>

namespace cofactor {

class Hardware : public testing::Test, public DeviceScratch {
public:
  /// Lasts as long as the test. Floats start as NaN.
  void *take(size_t bytes) override {
    bytes = std::max<size_t>(bytes, 1);
    void *data = device->allocate(bytes);
    if (!data)
      throw Error::plain("no memory on the " + device->describe());
    allocations.push_back(data);
    queue->upload(data, std::vector<uint8_t>(bytes, 0xFF).data(), bytes);
    return data;
  }

protected:
  void SetUp() override {
    ASSERT_EQ(errorOf([&] { device = &cudaDevice(0); }), "");
    queue = device->makeQueue();
    queue->enter();
  }

  void TearDown() override {
    if (!queue)
      return;
    EXPECT_EQ(errorOf([&] { queue->wait(); }), "");
    queue->leave();
    for (void *data : allocations)
      device->free(data);
  }

  template <typename T>
  T *upload(const std::vector<T> &values) {
    void *data = take(values.size() * sizeof(T));
    queue->upload(data, values.data(), values.size() * sizeof(T));
    return static_cast<T *>(data);
  }

  template <typename T>
  std::vector<T> download(const void *data, size_t count) {
    std::vector<T> values(count);
    queue->download(values.data(), data, count * sizeof(T));
    return values;
  }

  Device *device = nullptr;
  std::unique_ptr<DeviceQueue> queue;

private:
  std::vector<void *> allocations;
};

} // namespace cofactor
