# Gives lanegen_add_kernels, and the targets Lanegen::runtime, Lanegen::lanegen and Lanegen::simulator.
include("${CMAKE_CURRENT_LIST_DIR}/LanegenTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/LanegenKernels.cmake")
