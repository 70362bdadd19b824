import com.sun.source.tree.*;
import com.sun.source.util.*;
import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.regex.Pattern;
import javax.lang.model.element.*;
import javax.tools.*;

/**
 * Prints the target that javac resolves for each call, or with --references for each name.
 * Usage, in the project's root: java Javac.java DIRECTORY... [--references]
 * Errors are ignored, so dependencies need not be present: calls into them are omitted.
 */
public class Javac {
  public static void main(String[] arguments) throws Exception {
    List<String> directories = new ArrayList<>(List.of(arguments));
    boolean printsReferences = directories.remove("--references");
    List<Path> files = new ArrayList<>();
    for (String directory : directories) {
      Files.walk(Path.of(directory)).filter(path -> path.toString().matches(".*(?<!-info)\\.java")).forEach(files::add);
    }
    JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
    var sources = compiler.getStandardFileManager(null, null, null).getJavaFileObjectsFromPaths(files);
    var options = List.of("-proc:none", "-XDshould-stop.ifError=FLOW");
    JavacTask task = (JavacTask) compiler.getTask(null, null, diagnostic -> {}, options, null, sources);
    var units = task.parse();
    task.analyze();
    Trees trees = Trees.instance(task);
    units.forEach(unit -> (printsReferences ? new ReferencePrinter(trees) : new CallPrinter(trees)).scan(unit, null));
  }

  static class ReferencePrinter extends CallPrinter {
    ReferencePrinter(Trees trees) {
      super(trees);
    }

    @Override
    public Void scan(Tree node, Void unused) {
      if (node instanceof IdentifierTree || node instanceof MemberSelectTree || node instanceof MemberReferenceTree) {
        printReference(node);
      } else if (node instanceof VariableTree variable) {
        printRow(node, findName(new TreePath(getCurrentPath(), node), variable.getName()), "declaration:0", variable.getName());
      }
      return super.scan(node, unused);
    }

    @Override
    void printCall(Tree callee) {}

    void printReference(Tree node) {
      Element target = trees.getElement(new TreePath(getCurrentPath(), node));
      if (target == null || target.asType().getKind() == javax.lang.model.type.TypeKind.ERROR) return;
      Name name = target.getSimpleName();
      TreePath declared = trees.getPath(target);
      String declaration = declared == null ? "library:0" : formatLocation(declared.getCompilationUnit(), findName(declared, name));
      printRow(node, trees.getSourcePositions().getEndPosition(getCurrentPath().getCompilationUnit(), node), declaration, name);
    }

    /** Skips the nodes that javac generates, which have no end position. */
    void printRow(Tree node, long position, String declaration, Name name) {
      CompilationUnitTree unit = getCurrentPath().getCompilationUnit();
      if (trees.getSourcePositions().getEndPosition(unit, node) < 0) return;
      System.out.println(formatLocation(unit, position) + "\t" + declaration + "\t" + name);
    }

    /** The tree gives no position for a declaration's name, so this searches the text after its modifiers. */
    long findName(TreePath declared, Name name) {
      CompilationUnitTree unit = declared.getCompilationUnit();
      Tree node = declared.getLeaf();
      Tree modifiers = node instanceof ClassTree type ? type.getModifiers()
          : node instanceof MethodTree method ? method.getModifiers()
          : node instanceof VariableTree variable ? variable.getModifiers() : node;
      SourcePositions positions = trees.getSourcePositions();
      long start = Math.max(0, Math.max(positions.getStartPosition(unit, node), positions.getEndPosition(unit, modifiers)));
      try {
        var matcher = Pattern.compile("\\b" + Pattern.quote(name.toString()) + "\\b").matcher(unit.getSourceFile().getCharContent(true));
        return matcher.find((int) start) ? matcher.start() : start;
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    }
  }

  static class CallPrinter extends TreePathScanner<Void, Void> {
    final Trees trees;

    CallPrinter(Trees trees) {
      this.trees = trees;
    }

    @Override
    public Void visitMethodInvocation(MethodInvocationTree call, Void unused) {
      printCall(call.getMethodSelect());
      return super.visitMethodInvocation(call, unused);
    }

    @Override
    public Void visitMemberReference(MemberReferenceTree reference, Void unused) {
      printCall(reference);
      return super.visitMemberReference(reference, unused);
    }

    void printCall(Tree callee) {
      Element target = trees.getElement(new TreePath(getCurrentPath(), callee));
      if (target == null || target.getKind() != ElementKind.METHOD) return;
      CompilationUnitTree unit = getCurrentPath().getCompilationUnit();
      String site = formatLocation(unit, trees.getSourcePositions().getEndPosition(unit, callee));
      TreePath declared = trees.getPath(target);
      if (declared == null) {
        System.out.println(site + "\tlibrary:0\t" + target.getSimpleName());
      } else {
        // The tree gives no position for a method's name, which follows its return type.
        CompilationUnitTree declaringUnit = declared.getCompilationUnit();
        Tree type = ((MethodTree) declared.getLeaf()).getReturnType();
        String declaration = formatLocation(declaringUnit, trees.getSourcePositions().getEndPosition(declaringUnit, type));
        System.out.println(site + "\t" + declaration + "\t" + target.getSimpleName());
      }
    }

    String formatLocation(CompilationUnitTree unit, long position) {
      return unit.getSourceFile().getName() + ":" + unit.getLineMap().getLineNumber(position);
    }
  }
}
