// The shared suite's authors and books, on either release of Mongoose. Its `db` is a session, or `null` for none.
import { mongooseIntegration } from 'nestjs-stampede/mongoose';

const COLLECTIONS = ['authors', 'books', 'awards', 'genres', 'sales', 'notes', 'totals', 'copies'];

export async function ormOver(mongoose, url, options) {
  const { Schema } = mongoose;
  const connection = await mongoose.createConnection(url, { autoCreate: false, autoIndex: false }).asPromise();
  const model = (name, fields) => connection.model(name, new Schema({ _id: Number, ...fields }));
  const Author = model('Author', { name: String });
  const integration = mongooseIntegration(connection, options);
  const Book = model('Book', { title: String, author: { type: Number, ref: 'Author' }, genres: [Number] });
  const [Award, Genre, Sale, Note] = ['Award', 'Genre', 'Sale', 'Note'].map((name) => model(name, { name: String }));
  const { db: database } = connection;
  const sorted = { sort: { _id: 1 } };
  const raw = (name) => (session) =>
    database
      .collection(name)
      .find({}, { ...sorted, session })
      .toArray();
  const rename = (n) => [{ _id: 1 }, { $set: { name: `name ${n}` } }];
  const addedTo = (Model, n) => [{ $limit: 1 }, { $project: { _id: { $literal: n }, name: Model.modelName } }];
  const bulk = (make) => (session, n) => Genre.collection[make]({ session }).insert({ _id: n }).execute();

  class Closer {
    onApplicationShutdown() {
      return connection.close();
    }
  }

  return {
    mongoose,
    connection,
    options: { integrations: [integration], providers: [Closer, { provide: 'Author', useValue: Author }] },
    db: null,

    async reset() {
      const view = { viewOn: 'notes', pipeline: [{ $unionWith: 'sales' }] };
      if (!(await database.listCollections({ name: 'feed' }).hasNext())) {
        await Promise.all(COLLECTIONS.map((name) => database.createCollection(name)));
        await database.createCollection('digest', view);
        await database.createCollection('feed', { viewOn: 'digest', pipeline: [] });
      }
      const spare = Array.from({ length: 40 }, (_, index) => ({ _id: index + 1, name: 'first' }));
      await Promise.all(
        COLLECTIONS.map(async (name) => {
          await database.collection(name).deleteMany({});
          const rows = name === 'books' ? [{ _id: 1, title: 'first', author: 1, genres: [1] }] : spare;
          await database.collection(name).insertMany(rows.slice(0, name === 'sales' ? 40 : 1));
        }),
      );
    },

    reads: {
      authors: (session) => Author.find({}, null, { ...sorted, session }),
      unrelated: (session) => Note.findOne({ _id: 1 }).session(session).lean(),
      populated: (session) => Book.find({}, null, { ...sorted, session }).populate('author'),
      joined: (session) =>
        Book.aggregate([
          { $facet: { all: [{ $lookup: { from: 'genres', as: 'genres', pipeline: [{ $unionWith: 'awards' }] } }] } },
        ]).session(session),
      graph: (session) =>
        Note.aggregate()
          .graphLookup({ from: 'authors', startWith: 1, connectFromField: 'x', connectToField: '_id', as: 'authors' })
          .session(session),
      counted: (session) => Sale.countDocuments().session(session),
      estimated: () => database.collection('totals').estimatedDocumentCount(),
      distinct: (session) => Award.distinct('name').session(session),
      streamed: (session) =>
        Author.find({}, null, { ...sorted, session })
          .cursor()
          .toArray(),
      command: async () => (await database.command({ count: 'sales', query: { name: 'first' } })).n,
      cursorCommand: () => database.runCursorCommand({ find: 'awards', ...sorted }).toArray(),
      view: raw('feed'),
      totals: raw('totals'),
      copies: raw('copies'),
    },

    writes: {
      renameAuthor: (session, n) => Author.updateOne(...rename(n), { session }),
      async save(session, n) {
        const book = await Book.findById(1).session(session);
        book.genres.push(n);
        await book.save();
      },
      create: (session, n) => Author.create([{ _id: n, name: 'new' }], { session }),
      insertMany: (session, n) => Genre.insertMany([{ _id: n }], { session }),
      updateMany: (session, n) => Note.updateMany(...rename(n), { session }),
      replaceOne: (session, n) => Award.replaceOne({ _id: 1 }, { name: `name ${n}` }, { session }),
      findOneAndUpdate: (session, n) => Genre.findOneAndUpdate(...rename(n), { session }),
      findOneAndReplace: (session, n) => Note.findOneAndReplace({ _id: 1 }, { name: `name ${n}` }, { session }),
      findOneAndDelete: (session) => Sale.findOneAndDelete({}, { session }),
      deleteOne: (session) => Sale.deleteOne({}, { session }),
      async deleteMany(session) {
        await Sale.deleteMany({ _id: (await Sale.findOne().session(session))._id }, { session });
      },
      bulkWrite: (session, n) => Award.bulkWrite([{ insertOne: { document: { _id: n } } }], { session }),
      clientBulkWrite: (session, n) =>
        connection.bulkWrite([{ model: 'Author', name: 'insertOne', document: { _id: n } }], { session }),
      orderedBulk: bulk('initializeOrderedBulkOp'),
      unorderedBulk: bulk('initializeUnorderedBulkOp'),
      command: (session, n) => database.command({ insert: 'awards', documents: [{ _id: n }] }, { session }),
    },

    soloWrites: {
      merge: (_, n) => Author.aggregate([...addedTo(Author, n), { $merge: { into: 'totals' } }]),
      out: (_, n) => Note.collection.aggregate(addedTo(Note, n)).out('copies').toArray(),
      async failHalfway(_, n) {
        await Genre.insertMany([{ _id: n }, { _id: n }]).catch(({ code }) => code);
      },
      async rename(_, n) {
        await database.collection('draft').insertOne({ _id: n });
        await database.collection('draft').rename('copies', { dropTarget: true });
      },
      async adminRename(_, n) {
        const [from, to] = ['draft', 'totals'].map((name) => `${connection.name}.${name}`);
        await database.collection('draft').insertOne({ _id: n });
        await database.admin().command({ renameCollection: from, to, dropTarget: true });
      },
      unknownCommand: (_, n) =>
        database.command({
          mapReduce: 'notes',
          map: `function () { emit(${n}, 1) }`,
          reduce: 'function () {}',
          out: 'copies',
        }),
    },

    nest: (_, work) => connection.transaction(work),

    begin: {
      async session() {
        const session = await connection.startSession();
        session.startTransaction();
        return { db: session, commit: () => session.commitTransaction().finally(() => session.endSession()) };
      },
    },

    transactions: {
      callback: (work) => connection.transaction(work),
      async byHand(work) {
        const session = await connection.startSession();
        session.startTransaction();
        try {
          await work(session);
          await session.commitTransaction();
        } finally {
          await session.endSession();
        }
      },
    },
  };
}
