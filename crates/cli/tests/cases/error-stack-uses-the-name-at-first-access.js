class ValidationError extends Error {
    constructor(message) {
        super(message);
        this.name = "ValidationError";
    }
}
const error = new ValidationError("first"), heading = () => error.stack.split("\n")[0];
error.message = "second";
console.log(heading());
error.message = "third";
console.log(heading());
