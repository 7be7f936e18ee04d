// Output: on the device: 1, sum: 49995000, last: 29997, calls: 1
#include <omp.h>
#include <stdio.h>

#define COUNT 10000

int calls;
#pragma omp declare target to(calls)

int main(void) {
    static int values[COUNT];
    long sum = 0;
    int on_device = 0;
#pragma omp target data map(from : values)
    {
#pragma omp target teams distribute parallel for reduction(+ : sum)
        for (int i = 0; i < COUNT; i++) {
            values[i] = i;
            sum += i;
        }
        // The code outside the parallel region runs on one thread, which wakes the others.
#pragma omp target map(from : on_device)
        {
            on_device = !omp_is_initial_device();
            calls++;
#pragma omp parallel for
            for (int i = 0; i < COUNT; i++) values[i] *= 3;
        }
    }
#pragma omp target update from(calls)
    printf("on the device: %d, sum: %ld, last: %d, calls: %d\n", on_device, sum, values[COUNT - 1], calls);
}
