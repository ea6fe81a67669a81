#!/usr/bin/python3 -B
"""What configure chooses and says, at a site whose MPI and CBLAS are mocks that only link."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]


@unittest.skipIf((SOURCE / "config.status").exists(), "a configured source tree allows no second build")
class Configure(unittest.TestCase):
    def setUp(self):
        self.build = Path(self.enterContext(tempfile.TemporaryDirectory())).resolve()
        self.site = self.build / "site"
        self.library("mpi", "mpi.h", "MPI_Init")
        self.blas = self.library("blas", "cblas.h", "cblas_sgemm")
        # The flags are spelt as Intel's wrapper spells them.
        mpi = self.site / "mpi"
        flags = f'-I"{mpi}/include" -L"{mpi}/lib" -Xlinker -rpath -Xlinker /elsewhere -lsitempi'
        show = f"""test "$1" != -show || exec echo 'cc -O3 {flags}'"""
        self.wrapper = self.script("mpi/bin/mpicc", f'{show}\nexec cc "$@" {flags} -Wl,-rpath,{mpi}/lib')
        self.mpi_libs = f"-L{mpi}/lib -Wl,-rpath,{mpi}/lib -Wl,-rpath,/elsewhere -lsitempi".split()

    def write(self, name, text):
        path = self.site / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        return path

    def script(self, name, text):
        path = self.write(name, f"#!/bin/sh\n{text}")
        path.chmod(0o755)
        return path

    def library(self, name, header, *functions):
        """Makes libsiteNAME in a prefix of its own, and returns its flags."""
        self.write(f"{name}/include/{header}", "".join(f"void {f}(void);\n" for f in functions))
        source = self.write(f"{name}/lib/mock.c", "".join(f"void {f}(void) {{}}\n" for f in functions))
        self.output("cc", "-shared", "-fPIC", source, "-o", source.with_name(f"libsite{name}.so"))
        return f"-I{self.site}/{name}/include -L{self.site}/{name}/lib -lsite{name}"

    def output(self, *command, fails=False, **variables):
        environment = os.environ | {"MAKEFLAGS": ""} | variables
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, cwd=self.build, env=environment, text=True, check=False, **streams)
        self.assertEqual(done.returncode != 0, fails, done.stdout)
        return done.stdout

    def configure(self, *options, **more):
        quick = ["--disable-dependency-tracking", f"--prefix={self.build}/prefix"]
        return self.output(SOURCE / "configure", *quick, *options, **more)

    def defines(self, name):
        return f"-D{name}=1" in (self.build / "Makefile").read_text()

    def package(self, query):
        self.output("make", "install-data-local")
        return self.output("pkg-config", query, self.build / "prefix/lib/pkgconfig/spmx.pc").split()

    def assert_has_only_the_site_s_mpi(self):
        prefix = self.build / "prefix"
        own_libs = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lspmx"]
        self.assertCountEqual(self.package("--cflags"), [f"-I{prefix}/include", f"-I{self.site}/mpi/include"])
        self.assertCountEqual(self.package("--libs"), own_libs + self.mpi_libs)
        static = self.package("--variable=static_libs")
        self.assertEqual([flag for flag in static if flag.startswith("-l") and "mpi" in flag], ["-lsitempi"])

    def test_a_wrapper_as_cc_and_no_tools_for_tests(self):
        blind = self.script(
            "blind", f'case "$*" in *cmocka*) exit 1; esac\nexec {shutil.which("pkg-config")} "$@"'
        )
        said = self.configure(
            f"CC={self.wrapper}", f"PKG_CONFIG={blind}", f"--with-blas={self.blas}", "--without-farmhash"
        )
        self.assert_has_only_the_site_s_mpi()
        self.assertIn(f"-Wl,-rpath,{self.site}/blas/lib", self.package("--variable=static_libs"))
        self.assertFalse(self.defines("HAVE_OPENBLAS") or self.defines("HAVE_FARMHASH"))
        self.assertIn("The tests need cmocka and mpirun", said)
        self.assertIn("The tests need cmocka and mpirun", self.output("make", "check", fails=True))

    def test_an_mpi_by_its_prefix_and_a_site_without_openblas(self):
        blas = self.blas.split()
        self.write(
            "flexiblas.pc", f"Name:\nDescription:\nVersion: 1\nCflags: {blas[0]}\nLibs: {' '.join(blas[1:])}"
        )
        modules = f"{self.site}:{os.environ.get('PKG_CONFIG_PATH', '')}"
        self.configure(f"--with-mpi={self.site}/mpi", "OPENBLAS_LIBS=-lnothing", PKG_CONFIG_PATH=modules)
        self.assert_has_only_the_site_s_mpi()
        self.assertIn("-lsiteblas", self.package("--variable=static_libs"))
        self.assertFalse(self.defines("HAVE_OPENBLAS"))

    def test_an_mpi_by_its_wrapper_and_openblas_by_another_name(self):
        self.script("mpi/bin/mpirun.site", 'echo launched "$@"')
        wrapper = self.wrapper.rename(self.wrapper.with_suffix(".site"))
        blas = self.library("blas", "cblas.h", "cblas_sgemm", "openblas_get_corename")
        self.configure(f"--with-mpi={wrapper}", f"--with-blas={blas}")
        self.assert_has_only_the_site_s_mpi()
        self.assertTrue(self.defines("HAVE_OPENBLAS"))
        self.output("make", "mpi-bin/mpirun")
        self.assertEqual(self.output("mpi-bin/mpirun", "-n", "2"), "launched -n 2\n")

    def test_refusals(self):
        mpi, blas = f"--with-mpi={self.wrapper}", f"--with-blas={self.blas}"
        second = self.script("second/bin/mpicc", f"echo cc {self.library('second', 'mpi.h', 'MPI_Init')}")
        for options, message in (
            ([f"CC={self.wrapper}", f"--with-mpi={second}"], f"has another MPI than {second}"),
            (["--with-mpi=/nowhere/mpicc"], "no MPI program links with the flags of /nowhere/mpicc"),
            ([mpi, "--with-blas=m"], "no program that includes cblas.h links with --with-blas=m"),
            (
                [mpi, blas, "JANSSON_LIBS=-lm"],
                "jansson is missing; install libjansson-dev on Debian, or jansson from",
            ),
        ):
            with self.subTest(message):
                self.assertIn(message, self.configure(*options, fails=True))


if __name__ == "__main__":
    unittest.main()
