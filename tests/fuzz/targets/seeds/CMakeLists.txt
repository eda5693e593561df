# The least of the firmware fixture that makes every reader of a build tree work. The tests link no
# system library and are never run.
cmake_minimum_required(VERSION 3.20)
project(sample C)
enable_testing()
add_compile_options(-ffunction-sections)
include_directories(drivers)

file(STRINGS tables/thermistor.csv rows)
configure_file(drivers/ring.h "ring copy.h" COPYONLY)
add_custom_command(OUTPUT table.c
  COMMAND awk -v out=table.c -f ${PROJECT_SOURCE_DIR}/tools/make_table.awk
          ${PROJECT_SOURCE_DIR}/tables/thermistor.csv
  DEPENDS tools/make_table.awk tables/thermistor.csv VERBATIM)

add_library(crc STATIC drivers/crc.c table.c)
add_executable(test_crc tests/unit/test_crc.c)
target_include_directories(test_crc PRIVATE tests board)
target_link_libraries(test_crc crc -nostdlib -static -Wl,-e,main,-N,--unresolved-symbols=ignore-all
                      ${PROJECT_SOURCE_DIR}/symbols.ld)
add_custom_command(TARGET test_crc POST_BUILD COMMAND ${CMAKE_COMMAND} -E touch stamp)
add_test(NAME crc COMMAND test_crc ${PROJECT_SOURCE_DIR}/tests/traces)
add_test(NAME script COMMAND sh -c "./test_crc && true")
set_tests_properties(crc PROPERTIES FIXTURES_SETUP ready ENVIRONMENT "A=1;B=2" LABELS unit)
set_tests_properties(script PROPERTIES FIXTURES_REQUIRED ready REQUIRED_FILES stamp)
