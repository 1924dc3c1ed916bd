// Checks the package's declarations with the app's compiler and settings. Turning `skipLibCheck` off in tsconfig.json
// would check other packages too, and those of @nestjs/graphql don't pass.
import ts from 'typescript';

const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
const { fileNames, options } = ts.parseJsonConfigFileContent(config, ts.sys, process.cwd());
const program = ts.createProgram(fileNames, { ...options, skipLibCheck: false });
const files = program.getSourceFiles().filter(({ fileName }) => fileName.includes('/node_modules/nestjs-stampede/'));
const errors = files.flatMap((file) => ts.getPreEmitDiagnostics(program, file));

console.log(ts.formatDiagnostics(errors, ts.createCompilerHost(options)));
console.log(`${errors.length} errors in ${files.length} files`);
