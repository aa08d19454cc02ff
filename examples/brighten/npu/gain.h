#pragma once

// In sixteenths.
constexpr int factor = 24;
