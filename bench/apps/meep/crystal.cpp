// A pulse of light in a photonic crystal: a 3-D lattice of spheres, periodic in y and z, with absorbing ends in x.
// Meep exchanges faces several times in each step. Every tenth step samples the field at one point.
#include <cmath>
#include <meep.hpp>

static double permittivity(const meep::vec &p) {
    double x = std::remainder(p.x(), 1), y = std::remainder(p.y(), 1), z = std::remainder(p.z(), 1);
    return x * x + y * y + z * z < 0.1 ? 9 : 1;
}

int main(int argc, char **argv) {
    meep::initialize mpi(argc, argv);
    meep::verbosity = 0;
    meep::structure crystal(meep::vol3d(6, 2, 2, 10), permittivity, meep::pml(0.5, meep::X));
    meep::fields light(&crystal);
    light.use_bloch(meep::Y, 0.1);
    light.use_bloch(meep::Z, 0.2);
    light.add_point_source(meep::Ez, meep::gaussian_src_time(0.5, 0.4), meep::vec(1.5, 0.7, 0.9));
    light.step(); // the first step works out who sends what to whom

    meep::master_printf("ranks %d\n", meep::count_processors());
    double total = 0;
    for (int step = 1; step <= 1600; step++) {
        light.step();
        if (step % 10 == 0) total += std::norm(light.get_field(meep::Ez, meep::vec(4.5, 1.2, 0.4)));
    }
    meep::master_printf("total %.15g\n", total);
}
