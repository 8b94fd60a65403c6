// Marks what Cofactor's shared libraries export.
#pragma once

#define COF_API __attribute__((visibility("default")))
