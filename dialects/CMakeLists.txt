add_subdirectory(size)
