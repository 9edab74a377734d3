# Builds against the Arrow headers and libraries in the pyarrow wheel, on Linux. With Arrow C++
# installed instead:  make ARROW="$(pkg-config --cflags --libs arrow-flight)"

PYTHON ?= python3
WHEEL = $(shell $(PYTHON) -c 'import pyarrow; print(pyarrow.__path__[0])')
ARROW ?= -isystem $(WHEEL)/include -Wl,-rpath,$(WHEEL) \
	$(wildcard $(WHEEL)/libarrow_flight.so.* $(WHEEL)/libarrow.so.*)

save_and_watch: save_and_watch.cc
	$(CXX) -std=c++20 -Wall -Wextra $(CXXFLAGS) $< $(ARROW) -o $@
