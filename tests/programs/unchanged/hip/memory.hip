// Managed, pinned and registered memory, copies of all shapes, and many allocations.
#include "check.h"

struct Node {
    Node *next;
    int value;
};

__global__ void sum_list(const Node *node, int *sum) {
    for (; node; node = node->next) *sum += node->value;
}

__global__ void negate(int *values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] = -values[i];
}

__global__ void answer(int *mailbox) {
    __hip_atomic_store(mailbox, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
    while (__hip_atomic_load(mailbox, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != 2) {}
    __hip_atomic_store(mailbox, 3, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
}

// The list's pointers are held in memory, and there are more allocations than the emulator has wide slots.
void managed_list() {
    const int length = 9000;
    Node *head = nullptr;
    for (int i = 1; i <= length; i++) {
        Node *node;
        HIP(hipMallocManaged(&node, sizeof(Node)));
        *node = {head, i};
        head = node;
    }
    int *sum = allocate<int>(1);
    sum_list<<<1, 1>>>(head, sum);
    REQUIRE(download(sum, 1)[0] == length * (length + 1) / 2);
    while (head) {
        Node *next = head->next;
        HIP(hipFree(head));
        head = next;
    }
}

void pinned_conversation() {
    int *mailbox;
    HIP(hipHostMalloc(&mailbox, sizeof(int), hipHostMallocCoherent));
    *mailbox = 0;
    answer<<<1, 1>>>(mailbox);
    while (__atomic_load_n(mailbox, __ATOMIC_ACQUIRE) != 1) {}
    // The running kernel must not keep the host from allocating.
    int *spare;
    HIP(hipMalloc(&spare, 1 << 20));
    __atomic_store_n(mailbox, 2, __ATOMIC_RELEASE);
    HIP(hipDeviceSynchronize());
    REQUIRE(*mailbox == 3);
}

void registered_vector() {
    std::vector<int> values(1003, 5);
    int *part = values.data() + 1, *on_device;
    HIP(hipHostRegister(part, 1001 * sizeof(int), hipHostRegisterMapped));
    HIP(hipHostGetDevicePointer(reinterpret_cast<void **>(&on_device), part, 0));
    negate<<<4, 256>>>(on_device, 1001);
    HIP(hipDeviceSynchronize());
    HIP(hipHostUnregister(part));
    for (int i = 0; i < 1003; i++) REQUIRE(values[i] == (i == 0 || i == 1002 ? 5 : -5));
}

void copies() {
    for (size_t bytes : {1, 63, 4097, 3000001, 40000003}) {
        std::vector<unsigned char> values(bytes);
        for (size_t i = 0; i < bytes; i++) values[i] = i % 251;
        unsigned char *first = allocate<unsigned char>(bytes), *second = allocate<unsigned char>(bytes + 1);
        HIP(hipMemcpy(first, values.data(), bytes, hipMemcpyHostToDevice));
        HIP(hipMemcpy(second + 1, first, bytes, hipMemcpyDeviceToDevice));
        REQUIRE(download(second + 1, bytes) == values);
        HIP(hipFree(first));
        HIP(hipFree(second));
    }
    char rows[3][6] = {"first", "then", "last"}, back[3][4] = {}, *pitched;
    size_t pitch;
    HIP(hipMallocPitch(reinterpret_cast<void **>(&pitched), &pitch, 6, 3));
    HIP(hipMemcpy2D(pitched, pitch, rows, 6, 6, 3, hipMemcpyHostToDevice));
    HIP(hipMemcpy2D(back, 4, pitched + 1, pitch, 3, 3, hipMemcpyDeviceToHost));
    REQUIRE(!strcmp(back[0], "irs") && !strcmp(back[1], "hen") && !strcmp(back[2], "ast"));
    void *huge;
    REQUIRE(hipMalloc(&huge, size_t(1) << 50) == hipErrorOutOfMemory);
}

int main() {
    managed_list();
    pinned_conversation();
    registered_vector();
    copies();
}
