// For the parts of Thrust that only host code can use.
namespace thrust {}
