"""Puts npu-build in place of IRON's compiler and runtime.

`hook` does that, on behalf of a `Service`. There are two: `client` builds and launches through
`npu-build exec`, and `capture` stops a script at its first design, for a build.
"""
