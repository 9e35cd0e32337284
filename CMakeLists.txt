cmake_minimum_required(VERSION 3.20)
project(riskset LANGUAGES CXX)

option(RISKSET_WARNINGS_AS_ERRORS "Fail the build on any compiler warning" OFF)
option(RISKSET_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(PYBIND11_FINDPYTHON ON)
find_package(pybind11 CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
# NO_EXTRAS: link-time optimisation gains nothing here and slows every build.
pybind11_add_module(_core NO_EXTRAS ${sources})
target_include_directories(_core PRIVATE cpp)

if(MSVC)
  # MSVC is left to ignore `#pragma omp simd` (warning 4068): the flag that honours it also turns on
  # fast maths in those loops, which would break `fast_exp` and the tests for NaN.
  target_compile_options(_core PRIVATE /W3 /wd4068 /utf-8)
else()
  # -fopenmp-simd honours `#pragma omp simd` and links no OpenMP runtime.
  target_compile_options(_core PRIVATE -Wall -Wextra -Wpedantic -fopenmp-simd -fno-math-errno
                                       -fno-trapping-math -ffp-contract=fast)
endif()
# Clang reports each `omp simd` loop that it leaves scalar.
target_compile_options(_core PRIVATE $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-pass-failed>)
if(RISKSET_SANITIZE)
  target_compile_options(_core PRIVATE -O1 -g1 -fsanitize=address,undefined,float-cast-overflow
                                       -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  target_link_options(_core PRIVATE -fsanitize=address,undefined)
endif()
set_target_properties(_core PROPERTIES COMPILE_WARNING_AS_ERROR ${RISKSET_WARNINGS_AS_ERRORS})

install(TARGETS _core DESTINATION riskset)
