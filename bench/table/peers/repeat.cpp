// Runs an instance of spmx so many times, and gives the first status that is not success.
extern "C" int repeat(int times, int (*run)(void *), void *instance) {
    int status = 0;
    for (int t = 0; t < times && status == 0; t++)
        status = run(instance);
    return status;
}
