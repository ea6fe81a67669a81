# A user's project, with plain compilers: the targets must bring MPI.
cmake_minimum_required(VERSION 3.13)
project(user C CXX)

find_package(spmx 999 QUIET)
if(spmx_FOUND)
  message(FATAL_ERROR "spmx ${spmx_VERSION} passes for a later release")
endif()
find_package(spmx 0.1 REQUIRED)

add_executable(loading-shared host.c)
target_link_libraries(loading-shared spmx::spmx)
add_executable(loading-static host.c)
target_link_libraries(loading-static spmx::static)

file(WRITE ${CMAKE_BINARY_DIR}/main.cpp "#include <spmx/spmx.h>\nint main() { spmx_context_destroy(nullptr); }\n")
add_executable(cxx ${CMAKE_BINARY_DIR}/main.cpp)
target_link_libraries(cxx spmx::spmx)
