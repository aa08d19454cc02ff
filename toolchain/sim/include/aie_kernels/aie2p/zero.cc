#include "../zero.cc"
